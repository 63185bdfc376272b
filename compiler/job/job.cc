#include "compiler/job/job.h"

#include <algorithm>

#include <array>

#include "core/base/status.h"

namespace cubinet {
namespace {

struct StageEntry {
  absl::string_view name;
  int revision;
};

// In the order of Stage.
constexpr auto kStages = std::to_array<StageEntry>({
    {"nvrtc", 5},
    {"cc1plus", 1},
    {"cicc", 2},
    {"mlir", 5},
    {"llvm", 2},
    {"ptxas", 2},
    {"nvjitlink", 2},
    {"nvfatbin", 1},
    {"nvdisasm", 1},
});

// For what joins the stages: their arguments, diagnostics and kernel metadata.
constexpr int kPipelineRevision = 5;

}  // namespace

absl::string_view StageName(Stage stage) { return kStages[static_cast<size_t>(stage)].name; }

int StageRevision(Stage stage) { return kStages[static_cast<size_t>(stage)].revision; }

bool HasLineInfo(const Job& job) {
  return std::ranges::any_of(job.arguments, [](const std::string& argument) {
    return argument == "-G" || argument == "-lineinfo";
  });
}

std::string AllStageRevisions() {
  std::string text = absl::StrCat("pipeline=", kPipelineRevision);
  for (const StageEntry& stage : kStages)
    absl::StrAppend(&text, " ", stage.name, "=", stage.revision);
  return text;
}

absl::StatusOr<std::shared_ptr<const std::string>> ContentOf(const File& file,
                                                             const JobContext& context) {
  if (file.content) return file.content;
  if (!context.read_input) return Rejected("'", file.path, "' has no content");
  CUBINET_ASSIGN_OR_RETURN(std::string content, context.read_input(file.digest));
  return std::make_shared<const std::string>(std::move(content));
}

}  // namespace cubinet
