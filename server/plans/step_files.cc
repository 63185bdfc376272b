#include "server/plans/step_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// A source with all of PyTorch's headers and 30 include folders has 60,000.
constexpr size_t kMaxLookups = 500'000;
constexpr size_t kMaxLookupBytes = size_t{64} << 20;

// A plan's, or one that a tool has named after its own process id.
bool IsTemporary(absl::string_view path) {
  return absl::ConsumePrefix(&path, kTemporaryFolder) && absl::StartsWith(path, "tmpxft_");
}

// These tell of the machine, on which no result may depend.
bool IsOfMachine(absl::string_view path) {
  constexpr std::array kStarts = {"/dev/urandom",   "/proc/cpuinfo", "/proc/meminfo",
                                  "/proc/self/exe", "/proc/sys/",    "/sys/devices/system/",
                                  "/sys/kernel/"};
  return std::ranges::any_of(kStarts,
                             [&](const char* start) { return absl::StartsWith(path, start); });
}

}  // namespace

StepFiles::StepFiles(const ReadyStep& ready, Cache& cache, SealedFiles& headers)
    : plan_(ready.plan),
      surroundings_(ready.plan, ready.tree),
      cache_(cache),
      headers_(headers),
      is_host_(ToolRowOf(ready.plan, ready.step).is_host),
      // NVIDIA's other steps ask for their process id too, but only to name temporaries.
      gets_seed_(is_host_ ||
                 std::ranges::count(ready.step.arguments(), "--gen_module_id_file") != 0) {}

absl::Status StepFiles::AddInput(const std::string& path, const Digest& digest) {
  CUBINET_ASSIGN_OR_RETURN(own_.files[path].content, LoadAsFile(cache_, digest));
  return absl::OkStatus();
}

void StepFiles::AddWritten(const std::string& name, Fd content) {
  own_.files[NormalizePath(JoinPath(plan_.folder(), name))] = {std::move(content),
                                                               /*is_written=*/true};
}

absl::StatusOr<Surroundings::Answer> StepFiles::Ask(v1::Lookup::Kind kind,
                                                    const std::string& name) {
  v1::Lookup lookup;
  lookup.set_kind(kind);
  lookup.set_name(name);
  const Surroundings::Answer answer = surroundings_.Ask(lookup);
  if (!asked_.emplace(kind, name).second) return answer;
  asked_bytes_ += name.size();
  if (asked_.size() > kMaxLookups || asked_bytes_ > kMaxLookupBytes)
    return absl::InternalError("a step has looked for too many files");
  lookups_.emplace_back(std::move(lookup), answer.node != nullptr);
  return answer;
}

stored::StepTrace StepFiles::Trace(bool with_locale) const {
  stored::StepTrace trace;
  for (const auto& [lookup, found] : lookups_) {
    if (!with_locale && lookup.kind() == v1::Lookup::KIND_VARIABLE &&
        lookup.name() == kCodesetVariable)
      continue;
    if (found) trace.add_found(trace.lookups_size());
    *trace.add_lookups() = lookup;
  }
  return trace;
}

absl::StatusOr<StepReply> StepFiles::Answer(StepCall call, const std::string& name) {
  if (call == StepCall::kWorkingDirectory) return StepReply{.text = plan_.folder()};
  if (call == StepCall::kUnsupported) {
    unsupported_ = name;
    return FailedReply(ENOSYS);
  }
  if (call == StepCall::kVariable) {
    if (name == kSeedVariable && !gets_seed_) return StepReply{.text = "1"};
    CUBINET_ASSIGN_OR_RETURN(const auto answer, Ask(v1::Lookup::KIND_VARIABLE, name));
    return answer.value != nullptr ? StepReply{.text = *answer.value} : FailedReply(ENOENT);
  }
  if (!IsAboutFile(call)) return FailedReply(ENOSYS);
  const std::string path = NormalizePath(JoinPath(plan_.folder(), name));
  if (own_.Covers(call, path)) return own_.Answer(call, path);
  if (is_host_ && call == StepCall::kOpenToRead && path == "/dev/urandom") return RandomBytes();
  if (call == StepCall::kRemove || IsTemporary(path) || IsOfMachine(path))
    return FailedReply(ENOENT);
  return AnswerFromPlan(call, name);
}

absl::StatusOr<StepReply> StepFiles::AnswerFromPlan(StepCall call, const std::string& name) {
  v1::Lookup::Kind kind = v1::Lookup::KIND_STAT;
  if (call == StepCall::kOpenToRead) kind = v1::Lookup::KIND_READ;
  if (call == StepCall::kRealPath) kind = v1::Lookup::KIND_REAL_PATH;
  CUBINET_ASSIGN_OR_RETURN(const Surroundings::Answer answer, Ask(kind, name));
  if (answer.node == nullptr) return FailedReply(ENOENT);
  const FileNode& node = *answer.node;
  if (kind == v1::Lookup::KIND_REAL_PATH) return StepReply{.text = node.path()};
  if (kind == v1::Lookup::KIND_STAT) {
    return DescriptionReply(node.path(), node.kind() == FileNode::KIND_FILE ? S_IFREG : S_IFDIR,
                            static_cast<int64_t>(node.size()));
  }
  const Digest digest = DigestFromBytes(node.digest());
  if (answer.mtime != 0) {
    CUBINET_ASSIGN_OR_RETURN(const Fd file, LoadAsFile(cache_, digest, answer.mtime));
    return OpenedReply(file, O_RDONLY);
  }
  CUBINET_ASSIGN_OR_RETURN(const auto file, headers_.Open(digest));
  return OpenedReply(*file, O_RDONLY);
}

// GCC names the sections of link-time code by these, which must differ between files.
absl::StatusOr<StepReply> StepFiles::RandomBytes() {
  CUBINET_ASSIGN_OR_RETURN(const auto seed, Ask(v1::Lookup::KIND_VARIABLE, kSeedVariable));
  const Digest bytes = Digest::Of(seed.value != nullptr ? *seed.value : "");
  CUBINET_ASSIGN_OR_RETURN(const Fd file, CreateMemoryFile(bytes.bytes()));
  return OpenedReply(file, O_RDONLY);
}

absl::StatusOr<std::optional<std::string>> StepFiles::TakeOutput(const std::string& path) {
  const auto taken = own_.files.extract(path);
  if (!taken) return std::nullopt;
  return ReadFromStart(taken.mapped().content.get());
}

std::string StepFiles::Inexactness() const {
  if (!unsupported_.empty()) return "calls " + unsupported_;
  for (const auto& [path, own] : own_.files) {
    // NVIDIA's tools write temporaries that nobody reads. GCC names its other files after the
    // object, which is a temporary only here.
    if (own.is_written && (is_host_ || !IsTemporary(path)))
      return "writes a " + LowerCaseExtension(path) + " file";
  }
  return "";
}

}  // namespace cubinet
