#include "compiler/workers/nvidia/tools.h"
#include "core/base/subprocess.h"

namespace cubinet {

absl::StatusOr<JobResult> RunFatbin(const Toolchain& toolchain, const Job& job, int output) {
  // A CUDA folder may have only one of the program and the library.
  const bool wants_program = job.traits.via_fatbinary || !toolchain.PathOf(kFatbinFile).ok();
  if (wants_program && toolchain.PathOf(kFatbinaryFile).ok())
    return BecomeFatbinary(toolchain, job, output);
  CUBINET_ASSIGN_OR_RETURN(const Library library, Library::Load(toolchain.PathOf(kFatbinFile)));
  void* fatbin = nullptr;
  CUBINET_RETURN_IF_ERROR(library.Require("nvFatbinCreate", &fatbin, CStrings(job.arguments).data(),
                                          job.arguments.size()));
  for (const File& input : job.inputs) {
    const std::string target = input.path.substr(input.path.find('_') + 1);
    const std::string& code = *input.content;
    CUBINET_RETURN_IF_ERROR(input.format == Format::kPtx
                                ? library.Require("nvFatbinAddPTX", fatbin, code.c_str(),
                                                  code.size() + 1, target.c_str(), "", "")
                                : library.Require("nvFatbinAddCubin", fatbin, code.data(),
                                                  code.size(), target.c_str(), ""));
  }
  JobResult result{.accepted = true};
  CUBINET_ASSIGN_OR_RETURN(result.output, library.Fetch("nvFatbinSize", "nvFatbinGet", fatbin));
  return result;
}

}  // namespace cubinet
