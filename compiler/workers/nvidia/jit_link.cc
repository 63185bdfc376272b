#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/workers/nvidia/hermetic/fixed_heap.h"
#include "compiler/workers/nvidia/hermetic/virtual_files.h"
#include "compiler/workers/nvidia/tools.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

int InputType(Format format) {
  if (format == Format::kCubin) return 1;
  if (format == Format::kPtx) return 2;
  return format == Format::kLtoIr ? 3 : 4;
}

// nvJitLink reports success on a kernel that is defined twice, and says otherwise only on stderr or
// among its progress notes. This merges the three, less its markers and its codes for what failed.
std::string WholeLog(const Library& library, void* linker) {
  std::string raw = ReadFromStart(STDERR_FILENO).value_or("error: cannot read the log\n");
  if (ftruncate(STDERR_FILENO, 0) != 0) raw += "error: cannot reset the log\n";
  for (const char* part : {"nvJitLinkGetErrorLog", "nvJitLinkGetInfoLog"}) {
    absl::StrAppend(&raw, "\n", library.FetchText(part, linker).value_or(""));
  }
  absl::StrReplaceAll({{"@E@", ""}, {"@W@", ""}, {"@I@", ""}, {"@O@", ""}}, &raw);
  std::string log;
  for (const absl::string_view line : absl::StrSplit(raw, '\n', absl::SkipWhitespace())) {
    if (absl::StartsWith(line, "ERROR ") || absl::StrContains(line, "Container created")) continue;
    absl::StrAppend(
        &log, absl::StrReplaceAll(line, {{"ptxas         . ", ""}, {"link error: ", ""}}), "\n");
  }
  return log;
}

bool HasError(absl::string_view log) {
  const auto lines = absl::StrSplit(log, '\n');
  return std::any_of(lines.begin(), lines.end(), [](absl::string_view line) {
    return absl::StartsWith(line, "error") || absl::StartsWith(line, "fatal");
  });
}

}  // namespace

absl::StatusOr<JobResult> RunJitLink(const Toolchain& toolchain, const Job& job) {
  CUBINET_ASSIGN_OR_RETURN(const Library library, Library::Load(toolchain.PathOf(kJitLinkFile)));
  const VirtualFiles files(toolchain, job, -1);
  UseFixedHeap();
  void* linker = nullptr;
  int code = library.Call("nvJitLinkCreate", &linker, static_cast<uint32_t>(job.arguments.size()),
                          CStrings(job.arguments).data());
  if (linker == nullptr) return absl::InternalError(absl::StrCat("nvJitLinkCreate gave ", code));
  std::string culprit;
  for (const File& input : job.inputs) {
    if (code != 0) break;
    // PTX must end with its NUL.
    const size_t size = input.content->size() + (input.format == Format::kPtx ? 1 : 0);
    code = library.Call("nvJitLinkAddData", linker, InputType(input.format), input.content->c_str(),
                        size, input.path.c_str());
    if (code != 0) culprit = input.path + ": ";
  }
  if (code == 0) code = library.Call("nvJitLinkComplete", linker);

  JobResult result{.log = WholeLog(library, linker)};
  result.accepted = code == 0 && !HasError(result.log);
  if (!culprit.empty()) {
    absl::StrAppend(&result.log, "error: ", culprit,
                    "cannot be linked; it must be LTO-IR, PTX or relocatable code, compiled for "
                    "this target and no newer one\n");
  }
  if (result.accepted) {
    CUBINET_ASSIGN_OR_RETURN(result.output, library.Fetch("nvJitLinkGetLinkedCubinSize",
                                                          "nvJitLinkGetLinkedCubin", linker));
  }
  return result;
}

}  // namespace cubinet
