#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/stand_ins/local_tool.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

struct Hook {
  const char* variable;
  // Below the folder of links. local_tool.cc reads the framework from it.
  const char* link;
};

constexpr auto kHooks = std::to_array<Hook>({
    {"TRITON_PTXAS_PATH", "triton/ptxas"},
    {"TRITON_PTXAS_BLACKWELL_PATH", "triton/ptxas-blackwell"},
    {"DG_JIT_NVCC_COMPILER", "deep_gemm/nvcc"},
    {"PYTORCH_NVCC", "torch/nvcc"},
});
// These name a program that is given the compiler's whole command line.
constexpr std::array kLauncherVariables = {"CMAKE_CUDA_COMPILER_LAUNCHER",
                                           "FLASHINFER_NVCC_LAUNCHER"};
constexpr std::array kPathVariables = {"CUBINET_BASE_DIR", "CUBINET_CACHE_DIR", "CUBINET_LOG",
                                       "CUBINET_RECORD",   "CUBINET_TLS_CA",    "CUBINET_TLS_CERT",
                                       "CUBINET_TLS_KEY",  "CUBINET_TOKEN_FILE"};
// Where XLA has these, it runs no ptxas. The user's flags come later, and so win.
constexpr const char* kXlaWithoutLibraries =
    "--xla_gpu_enable_libnvptxcompiler=false --xla_gpu_enable_libnvjitlink=false ";

absl::Status Link(const std::string& program, const std::string& path) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return symlink(program.c_str(), path.c_str()) == 0 || errno == EEXIST
             ? absl::OkStatus()
             : SystemError("create " + path);
}

// Where JAX would find libdevice and ptxas when `command` runs it. Empty if there is no such
// folder.
std::string CudaFolderFor(const std::string& command) {
  std::vector<std::string> candidates = {Variable("CUDA_ROOT")};
  for (const std::string& program : {command, std::string("python3")}) {
    const std::string path =
        absl::StrContains(program, '/') ? program : FindOnPath(program).value_or("");
    const std::string libraries = JoinPath(ParentOf(ParentOf(path)), "lib");
    for (const std::string& python : ListDirectory(libraries)) {
      for (const char* wheel : {"cu13", "cuda_nvcc"})
        candidates.push_back(absl::StrCat(libraries, "/", python, "/site-packages/nvidia/", wheel));
    }
  }
  candidates.insert(candidates.end(), {Variable("CUDA_HOME"), "/usr/local/cuda"});
  for (const std::string& folder : candidates) {
    if (!folder.empty() && IsFile(JoinPath(folder, "bin/ptxas")) &&
        IsDirectory(JoinPath(folder, "nvvm")))
      return RealPath(folder).value_or("");
  }
  return "";
}

// XLA takes a whole CUDA folder, so it gets a mirror of its own in which only ptxas differs.
absl::Status HookXla(const std::string& program, const std::string& links,
                     const std::string& command) {
  const std::string own = CudaFolderFor(command);
  if (IsStandIn(JoinPath(own, "bin/ptxas"))) return absl::OkStatus();
  const std::string mirror = absl::StrCat(links, "/", Digest::Of(own).Hex().substr(0, 12), "/xla");
  CUBINET_RETURN_IF_ERROR(Link(program, JoinPath(mirror, "bin/ptxas")));
  if (!own.empty()) {
    CUBINET_RETURN_IF_ERROR(Link(own, JoinPath(mirror, kMirroredLink)));
    for (const char* part : {"/", "/bin/"}) {
      for (const std::string& name : ListDirectory(own + part))
        CUBINET_RETURN_IF_ERROR(
            Link(absl::StrCat(own, part, name), absl::StrCat(mirror, part, name)));
    }
    // JAX overrides the flag with this.
    setenv("CUDA_ROOT", mirror.c_str(), 1);
  }
  const std::string flags = Variable("XLA_FLAGS");
  // The variable may also name a file.
  const bool is_file =
      !flags.empty() && !absl::StartsWith(absl::StripLeadingAsciiWhitespace(flags), "-");
  if (!is_file && !absl::StrContains(mirror, '\''))
    setenv("XLA_FLAGS",
           absl::StrCat("--xla_gpu_cuda_data_dir='", mirror, "' ", kXlaWithoutLibraries, flags)
               .c_str(),
           1);
  return absl::OkStatus();
}

absl::Status HookByLinks(const std::string& program, const std::string& folder,
                         const std::string& command) {
  for (const Hook& hook : kHooks) {
    const std::string link = JoinPath(folder, hook.link);
    CUBINET_RETURN_IF_ERROR(Link(program, link));
    const std::string before = Variable(hook.variable);
    if (!before.empty() && !IsStandIn(before))
      setenv(VariableOfReplaced(link).c_str(), before.c_str(), 1);
    setenv(hook.variable, link.c_str(), 1);
  }
  return HookXla(program, folder, command);
}

absl::Status SetVariables(const std::string& command) {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, RealPath("/proc/self/exe"));
  for (const char* variable : kLauncherVariables) setenv(variable, program.c_str(), 1);
  // A build changes its working directory as it goes.
  for (const char* variable : kPathVariables) {
    if (!Variable(variable).empty())
      setenv(variable, std::filesystem::absolute(Variable(variable)).c_str(), 1);
  }
  // Several installations may share the cache.
  const std::string links = "links/" + Digest::Of(program).Hex().substr(0, 12);
  if (HookByLinks(program, JoinPath(DefaultCacheDirectory(), links), command).ok())
    return absl::OkStatus();
  std::string scratch =
      JoinPath(RealPath(Variable("TMPDIR")).value_or("/tmp"), "cubinet-links-XXXXXX");
  if (mkdtemp(scratch.data()) == nullptr)
    return SystemError("write to the cache, or create " + scratch);
  return HookByLinks(program, scratch, command);
}

}  // namespace

void AddExecCommand(CommandLine& program) {
  // main() takes these before any parsing.
  program.Subcommand("ptxas", "Stand in for ptxas, with its command line");
  program.Subcommand("nvcc", "Stand in for nvcc, with its command line; or give the path of one");

  CommandLine command = program.Subcommand(
      "exec", "Run a build or a program, with Cubinet in front of its nvcc and ptxas");
  const auto words = std::make_shared<std::vector<std::string>>();
  command.Option("COMMAND", "", *words, "With its arguments, after --");
  command.Examples(R"(
  cubinet exec -- pip wheel .
  cubinet exec -- python train.py
  cubinet stats                        counts the calls that ran a local tool, and says why)");
  command.Action([words] {
    if (const auto settings = ServerArguments().Settings(); !settings.ok())
      return FailUsage(settings.status().message());
    if (const absl::Status status = SetVariables(words->front()); !status.ok()) {
      if (StrictFromEnvironment()) return Fail(status);
      std::cerr << "cubinet: warning: some compilers will run without Cubinet: " << status.message()
                << "\n";
    }
    execvp(words->front().c_str(), CStrings(*words).data());
    return FailUsage(SystemError("run " + words->front()).message());
  });
}

}  // namespace cubinet
