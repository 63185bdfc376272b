#include "client/stand_ins/record_ptx.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "client/session/tasks.h"
#include "client/sources/source_tree.h"
#include "client/stand_ins/ptxas_command.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

absl::StatusOr<Request> RequestOf(const AssembledPtx& assembled, const std::string& stem,
                                  bool names_target) {
  CommandWords words = assembled.arguments;
  // With such a target, ptxas only checks PTX that goes into the fatbin as it is.
  bool stays_ptx = false;
  for (std::string& word : words)
    stays_ptx = absl::StrReplaceAll({{"-arch=compute_", "-arch=sm_"}}, &word) != 0 || stays_ptx;
  if (std::ranges::count(words, "--compile-only") != 0) return Rejected("its code is relocatable");
  CUBINET_ASSIGN_OR_RETURN(PtxasCommand command, PtxasCommand::Parse(words));
  Task& task = command.task;
  task.options.verbatim = false;
  const auto take = [&](const std::string& option) {
    return std::erase(task.options.ptxas, option) != 0;
  };
  task.options.line_info = take("--generate-line-info");
  for (const char* idle :
       {"-m=64", "-v", "--verbose", "-w", "--disable-warnings", "-Werror", "--warning-as-error"})
    take(idle);
  for (const uint32_t level : {0, 1, 2, 3}) {
    if (take(absl::StrCat("-O=", level)) || take(absl::StrCat("--opt-level=", level)))
      task.options.optimization = level;
  }
  if (stays_ptx) task.targets = absl::StrReplaceAll(task.targets, {{"sm_", "compute_"}});
  task.emit = Format::kFatbin;
  const std::string name = absl::StrCat(stem, names_target ? "." + task.targets : "", ".ptx");
  CUBINET_ASSIGN_OR_RETURN(
      Request request, WithSettingsOf(task, {.sources = {File::FromContent(name, assembled.ptx)}}));
  return Normalize(std::move(request));
}

}  // namespace

void RecordPtx(Session& session, const std::string& source,
               const std::vector<AssembledPtx>& assembled) {
  absl::Status problem = assembled.empty() ? Rejected("it has no PTX") : absl::OkStatus();
  const bool has_several = std::ranges::any_of(
      assembled, [&](const AssembledPtx& each) { return each.ptx != assembled[0].ptx; });
  for (const AssembledPtx& each : assembled) {
    const absl::StatusOr<Request> request = RequestOf(each, StemOf(source), has_several);
    problem.Update(request.status());
    if (request.ok()) session.recorder().Add({*request}, {.artifact = Artifact()});
  }
  if (!problem.ok())
    std::cerr << absl::StrCat("cubinet: warning: ", source, " is not recorded: ", problem.message(),
                              "\n");
}

}  // namespace cubinet
