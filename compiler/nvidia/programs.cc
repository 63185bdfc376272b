// The tools that are programs. Their files are in memory, so a full disk does not stop them.

#include <fcntl.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/subprocess.h"
#include "compiler/nvidia/fixed_heap.h"
#include "compiler/nvidia/tools.h"

namespace cubinet {
namespace {

// A path for `fd` that the next program can open.
absl::StatusOr<std::string> Inherit(int fd) {
  if (fcntl(fd, F_SETFD, 0) != 0) return SystemError("pass a file on");
  return PathOfFd(fd);
}

absl::StatusOr<std::string> Inherit(const File& input) {
  CUBINET_ASSIGN_OR_RETURN(Fd file, CreateMemoryFile(*input.content));
  return Inherit(file.Release());
}

absl::Status Become(const Toolchain& toolchain, const char* role, const Job& job,
                    const std::vector<std::string>& files) {
  CUBINET_ASSIGN_OR_RETURN(const std::string path, toolchain.PathOf(role));
  std::vector<std::string> arguments = {BaseName(path)};
  arguments.insert(arguments.end(), job.arguments.begin(), job.arguments.end());
  arguments.insert(arguments.end(), files.begin(), files.end());
  execv(path.c_str(), CStrings(arguments).data());
  return SystemError("run " + path);
}

}  // namespace

absl::Status BecomePtxas(const Toolchain& toolchain, const Job& job, int output) {
  CUBINET_ASSIGN_OR_RETURN(const std::string in, Inherit(job.inputs[0]));
  CUBINET_ASSIGN_OR_RETURN(const std::string out, Inherit(output));
  CUBINET_ASSIGN_OR_RETURN(const std::string heap,
                           Inherit(File::FromContent("", std::string(FixedHeapLibrary()))));
  setenv("LD_PRELOAD", heap.c_str(), 1);
  return Become(toolchain, kPtxasFile, job, {in, "-o", out});
}

absl::Status BecomeNvdisasm(const Toolchain& toolchain, const Job& job, int output) {
  CUBINET_ASSIGN_OR_RETURN(const std::string in, Inherit(job.inputs[0]));
  if (dup2(output, STDOUT_FILENO) < 0) return SystemError("redirect the output");
  return Become(toolchain, kNvdisasmFile, job, {in});
}

absl::Status BecomeFatbinary(const Toolchain& toolchain, const Job& job, int output) {
  CUBINET_ASSIGN_OR_RETURN(const std::string out, Inherit(output));
  std::vector<std::string> files = {"--create=" + out};
  for (const File& input : job.inputs) {
    CUBINET_ASSIGN_OR_RETURN(const std::string in, Inherit(input));
    files.push_back(absl::StrCat("--image3=kind=", input.format == Format::kPtx ? "ptx" : "elf",
                                 ",sm=", input.path.substr(input.path.find('_') + 1),
                                 ",file=", in));
  }
  return Become(toolchain, kFatbinaryFile, job, files);
}

}  // namespace cubinet
