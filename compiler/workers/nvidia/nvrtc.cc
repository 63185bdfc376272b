#include <malloc.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/workers/nvidia/hermetic/precompiled_heap.h"
#include "compiler/workers/nvidia/hermetic/virtual_files.h"
#include "compiler/workers/nvidia/tools.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "core/request/nvrtc_call.h"

namespace cubinet {
namespace {

std::vector<std::string> ArgumentsFor(const Job& job) {
  std::vector<std::string> arguments = {"--no-cache"};
  arguments.insert(arguments.end(), job.arguments.begin(), job.arguments.end());
  arguments.push_back(absl::StrCat("--include-path=", kOwnDirectory));
  arguments.push_back(absl::StrCat("--include-path=", kToolchainDirectory, "/include"));
  arguments.push_back(absl::StrCat("--include-path=", kToolchainDirectory, "/include/cccl"));
  if (job.precompile) arguments.push_back(absl::StrCat("--create-pch=", kPrecompiledPath));
  if (job.precompiled) arguments.push_back(absl::StrCat("--use-pch=", kPrecompiledPath));
  return arguments;
}

// Removes the line in which NVRTC says that it made or used the precompiled header.
bool TakePrecompiledNotice(std::string& log) {
  const std::string end = absl::StrCat(" precompiled header file \"", kPrecompiledPath, "\"\n");
  const size_t at = log.find(end);
  if (at == std::string::npos || log.find('\n') < at || log[0] != '"') return false;
  log.erase(0, log.find_first_not_of('\n', at + end.size()));
  return true;
}

// A precompiled header serves sources of other names and endings, so it must not depend on either.
bool DependsOnSource(const Job& job, const VirtualFiles& files) {
  return files.reopened_source() || std::ranges::any_of(job.headers, [](const File& header) {
           return absl::StrContains(*header.content, "__BASE_FILE__");
         });
}

}  // namespace

absl::StatusOr<Library> LoadNvrtc(const Toolchain& toolchain) {
  // A precompiled header needs NVRTC's heap at one address in every job. That holds as long as
  // nothing of a job's own is mapped before it.
  mallopt(M_MMAP_MAX, 0);
  PreparePrecompiledHeap();
  // NVRTC would search for its builtins by name, and take whichever it found.
  CUBINET_RETURN_IF_ERROR(Library::Load(toolchain.PathOf(kNvrtcBuiltinsFile)).status());
  CUBINET_ASSIGN_OR_RETURN(Library nvrtc, Library::Load(toolchain.PathOf(kNvrtcFile)));
  // A framework's own library may be too old to have this.
  nvrtc.Call("nvrtcSetPCHHeapSize", kPrecompiledHeapBytes);
  return nvrtc;
}

absl::StatusOr<JobResult> RunNvrtc(const Library& nvrtc, const Toolchain& toolchain, const Job& job,
                                   int output) {
  const File& input = job.inputs[0];
  CUBINET_ASSIGN_OR_RETURN(const std::string source, CleanText(input.path, *input.content));
  // The process ends with the job, so the program is not destroyed: that would only take time.
  void* program = nullptr;
  CUBINET_RETURN_IF_ERROR(nvrtc.Require("nvrtcCreateProgram", &program, source.c_str(),
                                        input.path.c_str(), 0, nullptr, nullptr));
  for (const std::string& name : job.names) {
    CUBINET_RETURN_IF_ERROR(nvrtc.Require("nvrtcAddNameExpression", program, name.c_str()));
  }

  VirtualFiles files(toolchain, job, job.precompiled ? job.precompiled->file.get() : output);
  const std::vector<std::string> arguments = ArgumentsFor(job);
  const int code = nvrtc.Call("nvrtcCompileProgram", program, static_cast<int>(arguments.size()),
                              CStrings(arguments).data());
  CUBINET_RETURN_IF_ERROR(files.status());
  JobResult result{
      .accepted = code == 0, .headers_read = files.read(), .headers_absent = files.absent()};
  CUBINET_ASSIGN_OR_RETURN(result.log, nvrtc.FetchText("nvrtcGetProgramLog", program));
  if (code != 0 && code != kNvrtcCompilationError && code != kNvrtcInvalidOption) {
    return absl::InternalError(absl::StrCat(result.log, "NVRTC returned code ", code));
  }
  if (job.precompile || job.precompiled)
    result.used_precompiled = TakePrecompiledNotice(result.log);
  if (job.precompile) {
    result.accepted = code == 0 && nvrtc.Call("nvrtcGetPCHCreateStatus", program) == 0 &&
                      !DependsOnSource(job, files);
  }
  if (job.precompile || !result.accepted) return result;

  for (const std::string& name : job.names) {
    const char* symbol = nullptr;
    CUBINET_RETURN_IF_ERROR(nvrtc.Require("nvrtcGetLoweredName", program, name.c_str(), &symbol));
    result.symbols.emplace_back(symbol);
  }
  if (job.traits.emits_lto) {
    CUBINET_ASSIGN_OR_RETURN(result.output,
                             nvrtc.Fetch("nvrtcGetLTOIRSize", "nvrtcGetLTOIR", program));
  } else {
    CUBINET_ASSIGN_OR_RETURN(result.output, nvrtc.FetchText("nvrtcGetPTX", program));
  }
  return result;
}

}  // namespace cubinet
