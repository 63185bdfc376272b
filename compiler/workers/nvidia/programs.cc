// The tools that are programs. Their files are in memory, so a full disk does not stop them.

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "compiler/job/virtual_paths.h"
#include "compiler/workers/nvidia/hermetic/file_table.h"
#include "compiler/workers/nvidia/hermetic/fixed_heap.h"
#include "compiler/workers/nvidia/hermetic/nvrtc_headers.h"
#include "compiler/workers/nvidia/hermetic/tile_shim.h"
#include "compiler/workers/nvidia/tools.h"
#include "compiler/workers/wire.h"
#include "core/base/environment.h"
#include "core/base/paths.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "core/request/nvcc_options.h"

namespace cubinet {
namespace {

// cicc carries jemalloc, whose addresses would follow the number of cores and the clock. See
// fixed_mappings.cc.
constexpr const char* kCiccMalloc = "narenas:1,dirty_decay_ms:-1,muzzy_decay_ms:-1";

// A path for `fd` that the next program can open.
absl::StatusOr<std::string> Inherit(int fd) {
  // With three digits each path has one length, which is part of what cicc's addresses follow from.
  const int copy = fcntl(fd, F_DUPFD, 100);
  if (copy < 0) return SystemError("pass a file on");
  return PathOfFd(copy);
}

absl::StatusOr<std::string> Inherit(const File& input) {
  CUBINET_ASSIGN_OR_RETURN(const Fd file, CreateMemoryFile(*input.content));
  return Inherit(file.get());
}

absl::StatusOr<std::string> InheritShimOf(const StepJob& step) {
  const std::string_view shim = step.is_front_end ? FrontEndShimLibrary() : StepShimLibrary();
  return Inherit(File::FromContent("", std::string(shim)));
}

absl::Status Become(const Toolchain& toolchain, const char* role, const Job& job,
                    const std::vector<std::string>& files) {
  CUBINET_ASSIGN_OR_RETURN(const std::string path, toolchain.PathOf(role));
  std::vector<std::string> arguments = {BaseName(path)};
  arguments.insert(arguments.end(), job.arguments.begin(), job.arguments.end());
  arguments.insert(arguments.end(), files.begin(), files.end());
  // The worker's own tuning of malloc.
  unsetenv("GLIBC_TUNABLES");
  execv(path.c_str(), CStrings(arguments).data());
  return SystemError("run " + path);
}

// Has the next program see the files of `table`. `libraries` are loaded with the shim that does so.
absl::Status Mount(std::string table, std::string libraries) {
  AddToFileTable(table, FileRecord::kFolder, kWorkingDirectory);
  CUBINET_ASSIGN_OR_RETURN(const std::string files,
                           Inherit(File::FromContent("", std::move(table))));
  CUBINET_ASSIGN_OR_RETURN(const std::string shim,
                           Inherit(File::FromContent("", std::string(FileShimLibrary()))));
  setenv(kTableVariable, BaseName(files).c_str(), 1);
  setenv("LD_PRELOAD", libraries.insert(0, shim).c_str(), 1);
  return absl::OkStatus();
}

struct HostCompiler {
  // 120200 for GCC 12.2.0.
  int version = 0;
  std::vector<std::string> arguments;
};

absl::StatusOr<HostCompiler> HostCompilerOf(const Toolchain& toolchain) {
  CUBINET_ASSIGN_OR_RETURN(const std::string lines, toolchain.Read(kHostArgumentsFile));
  HostCompiler compiler;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    if (!absl::ConsumePrefix(&line, "--version=")) {
      compiler.arguments.emplace_back(line);
      continue;
    }
    for (const absl::string_view part : absl::StrSplit(line, '.')) {
      int number = 0;
      compiler.version = compiler.version * 100 + (absl::SimpleAtoi(part, &number) ? number : 0);
    }
  }
  return compiler;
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

absl::Status BecomePreprocessor(const Toolchain& toolchain, const Job& job,
                                const JobFiles& written) {
  std::string table;
  for (const auto* files : {&job.inputs, &job.headers}) {
    // One that is no text may never be read. If it is, GCC has the last word.
    for (const File& file : *files)
      AddToFileTable(table, FileRecord::kContent, Resolve(file.path),
                     CleanText(file.path, *file.content).value_or(*file.content));
  }
  for (const std::string& folder : job.traits.include_dirs)
    AddToFileTable(table, FileRecord::kFolder, Resolve(folder));

  std::string libraries;
  std::set<int> host_folders;
  for (const auto& [name, file] : toolchain.files()) {
    if (name.starts_with(kHeaderFolder))
      AddToFileTable(table, FileRecord::kRealPath, JoinPath(kToolchainDirectory, name), file.path);
    if (name.starts_with(kHostHeaderFolder))
      host_folders.insert(std::stoi(name.substr(std::strlen(kHostHeaderFolder))));
    if (!name.starts_with(kHostLibraryFolder)) continue;
    // LD_PRELOAD cannot name a path with a space.
    const Fd opened(open(file.path.c_str(), O_RDONLY));
    CUBINET_ASSIGN_OR_RETURN(const std::string library, Inherit(opened.get()));
    libraries += " " + library;
  }

  CUBINET_ASSIGN_OR_RETURN(const HostCompiler compiler, HostCompilerOf(toolchain));
  Job whole{.arguments = compiler.arguments};
  whole.arguments.insert(whole.arguments.end(), job.arguments.begin(), job.arguments.end());
  const auto search = [&](const char* how, const std::string& folder) {
    const std::string path = JoinPath(kToolchainDirectory, folder);
    whole.arguments.insert(whole.arguments.end(), {how, path});
    AddToFileTable(table, FileRecord::kFolder, path);
  };
  search("-I", "include");
  search("-isystem", "include/cccl");
  search("-isystem", kOwnDirectory);
  for (const auto& [name, text] : OwnHeaders())
    AddToFileTable(table, FileRecord::kContent, JoinPath(kOwnDirectory, name), text);
  for (const int folder : host_folders)
    search("-idirafter", absl::StrCat(kHostHeaderFolder, folder));
  whole.arguments.insert(whole.arguments.end(), {"-idirafter", Resolve(kLastSearchedFolder)});
  AddToFileTable(table, FileRecord::kFolder, Resolve(kLastSearchedFolder));

  if (written.output >= 0) {
    CUBINET_ASSIGN_OR_RETURN(const std::string out, Inherit(written.output));
    whole.arguments.insert(whole.arguments.end(), {"-o", out});
  }
  CUBINET_ASSIGN_OR_RETURN(const std::string noted, Inherit(written.report));
  setenv(kReportVariable, BaseName(noted).c_str(), 1);
  CUBINET_RETURN_IF_ERROR(Mount(std::move(table), libraries));
  // GCC would take a name that starts with - or @ for options.
  const std::string& source = job.inputs[0].path;
  return Become(
      toolchain, kCc1plusFile, whole,
      {"-E", "-quiet", "-nostdinc", "-fno-canonical-system-headers", "-include", "stdc-predef.h",
       "-include", "cuda_runtime.h", absl::StrContains("-@", source[0]) ? "./" + source : source});
}

absl::Status BecomePausingPreprocessor(const Toolchain& toolchain, const StepJob& step) {
  CUBINET_ASSIGN_OR_RETURN(const std::string encoded, ReadFromStart(step.files.at(0)));
  CUBINET_ASSIGN_OR_RETURN(const auto order, DecodeJob(encoded));
  setenv(kStepNameVariable, step.name.c_str(), 1);
  return BecomePreprocessor(toolchain, order.first, {.report = step.files.at(1)});
}

absl::Status BecomeCicc(const Toolchain& toolchain, const StepJob& step) {
  CUBINET_ASSIGN_OR_RETURN(const std::string shim, InheritShimOf(step));
  CUBINET_ASSIGN_OR_RETURN(const HostCompiler compiler, HostCompilerOf(toolchain));
  setenv("LD_PRELOAD", shim.c_str(), 1);
  setenv("MALLOC_CONF", kCiccMalloc, 1);
  setenv(kStepNameVariable, step.name.c_str(), 1);
  return Become(toolchain, kCiccFile,
                {.arguments = {absl::StrCat("--gnu_version=", compiler.version)}}, step.arguments);
}

absl::Status BecomeTileiras(const Toolchain& toolchain, const Job& job, int output) {
  CUBINET_RETURN_IF_ERROR(toolchain.PathOf(kTileirasFile).status());
  CUBINET_ASSIGN_OR_RETURN(const std::string nvvm, toolchain.PathOf(kNvvmFile));
  CUBINET_ASSIGN_OR_RETURN(const std::string ptxas, toolchain.PathOf(kPtxasFile));
  CUBINET_ASSIGN_OR_RETURN(const std::string in, Inherit(job.inputs[0]));
  CUBINET_ASSIGN_OR_RETURN(const std::string out, Inherit(output));
  CUBINET_ASSIGN_OR_RETURN(const std::string shim,
                           Inherit(File::FromContent("", std::string(TileShimLibrary()))));
  CUBINET_ASSIGN_OR_RETURN(const std::string heap,
                           Inherit(File::FromContent("", std::string(FixedHeapLibrary()))));
  setenv("LD_PRELOAD", absl::StrCat(shim, " ", heap).c_str(), 1);
  setenv("CUDA_HOME", kToolchainDirectory, 1);
  setenv(kTileNvvmVariable, nvvm.c_str(), 1);
  setenv(kTilePtxasVariable, ptxas.c_str(), 1);
  setenv(kTileOutputVariable, out.c_str(), 1);
  return Become(toolchain, kTileirasFile, job, {in, "-o", out});
}

absl::Status BecomePlainProgram(const Toolchain& toolchain, const Job& job, int output) {
  const StageRow& row = RowOf(job.stage);
  CUBINET_ASSIGN_OR_RETURN(const std::string in, Inherit(job.inputs[0]));
  if (row.output_option != nullptr) {
    CUBINET_ASSIGN_OR_RETURN(const std::string out, Inherit(output));
    return Become(toolchain, row.program, job, {in, row.output_option, out});
  }
  if (dup2(output, STDOUT_FILENO) < 0) return SystemError("redirect the output");
  return Become(toolchain, row.program, job, {in});
}

absl::Status BecomeStep(const StepJob& step) {
  CUBINET_ASSIGN_OR_RETURN(std::string preloaded, InheritShimOf(step));
  std::vector<std::string> environment = {absl::StrCat(kStepNameVariable, "=", step.name)};
  if (step.name == "ptxas") {
    CUBINET_ASSIGN_OR_RETURN(const std::string heap,
                             Inherit(File::FromContent("", std::string(FixedHeapLibrary()))));
    preloaded += " " + heap;
  } else if (step.name == "cicc") {
    environment.push_back(absl::StrCat("MALLOC_CONF=", kCiccMalloc));
  } else {
    environment.push_back("GLIBC_TUNABLES=" + Variable("GLIBC_TUNABLES"));
  }
  // The loader and the program start the command. The libraries are preloaded, so that the loader
  // knows them by their names and searches for none.
  std::vector<std::string> arguments;
  for (const int file : step.files) {
    CUBINET_ASSIGN_OR_RETURN(const std::string path, Inherit(file));
    if (arguments.size() < 2) {
      arguments.push_back(path);
    } else {
      preloaded += " " + path;
    }
  }
  arguments.insert(arguments.end(), step.arguments.begin(), step.arguments.end());
  environment.push_back("LD_PRELOAD=" + preloaded);
  execve(arguments[0].c_str(), CStrings(arguments).data(), CStrings(environment).data());
  return SystemError("run " + step.name);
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
