#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/agent/links.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/launcher/tool_parts.h"
#include "client/stand_ins/local_tool.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

struct Hook {
  const char* variable;
  // Below the folder of links. local_tool.cc reads the framework from it.
  const char* link;
};

constexpr auto kHooks = std::to_array<Hook>({
    {"DG_JIT_NVCC_COMPILER", "deep_gemm/nvcc"},
    {"PYTORCH_NVCC", "torch/nvcc"},
});
// These name a program that is given the compiler's whole command line.
constexpr std::array kLauncherVariables = {"CMAKE_CUDA_COMPILER_LAUNCHER",
                                           "FLASHINFER_NVCC_LAUNCHER"};
constexpr std::array kPathVariables = {
    "CUBINET_BASE_DIR", "CUBINET_CACHE_DIR",  "CUBINET_LOG",
    "CUBINET_RECORD",   "CUBINET_TLS_CA",     "CUBINET_TLS_CERT",
    "CUBINET_TLS_KEY",  "CUBINET_TOKEN_FILE", "CUBINET_TOOLCHAIN_DIR"};
constexpr std::array kNvrtcSonames = {"libnvrtc.so.12", "libnvrtc.so.13"};
constexpr uint64_t kLargestSearchedProgram = uint64_t{1} << 30;

void Prepend(const char* variable, const std::string& path) {
  const std::string before = Variable(variable);
  if (absl::StrContains(":" + before + ":", ":" + path + ":")) return;
  setenv(variable, (before.empty() ? path : path + ":" + before).c_str(), 1);
}

absl::Status HookNvcc(const Links& links) {
  for (const Hook& hook : kHooks) {
    CUBINET_ASSIGN_OR_RETURN(const std::string link, links.AddStandIn(hook.link));
    const std::string before = Variable(hook.variable);
    if (!before.empty() && !IsStandIn(before))
      setenv(VariableOfReplaced(link).c_str(), before.c_str(), 1);
    setenv(hook.variable, link.c_str(), 1);
  }
  return absl::OkStatus();
}

// Ours goes right before each libnvrtc of the search path, so that no program gets another one than
// it would have.
absl::Status HookNvrtcOnSearchPath(const Links& links) {
  std::vector<std::string> folders;
  for (const absl::string_view folder : absl::StrSplit(Variable("LD_LIBRARY_PATH"), ':')) {
    for (const char* soname : kNvrtcSonames) {
      const std::string library = JoinPath(folder, soname);
      if (!library.starts_with('/') || !IsFile(library) || IsOurNvrtc(library)) continue;
      CUBINET_ASSIGN_OR_RETURN(const std::string ours, links.AddNvrtc(library));
      folders.push_back(ParentOf(ours));
    }
    folders.emplace_back(folder);
  }
  if (folders.size() > 1) setenv("LD_LIBRARY_PATH", absl::StrJoin(folders, ":").c_str(), 1);
  return absl::OkStatus();
}

// For a program that names NVRTC itself, and finds it by its own search path or the system's.
absl::Status HookNvrtcOfCommand(const Links& links, const std::string& command) {
  const std::string path =
      absl::StrContains(command, '/') ? command : FindOnPath(command).value_or("");
  if (LoaderOf(path).empty() || IsStandIn(path)) return absl::OkStatus();
  const std::string code = ReadFile(path, kLargestSearchedProgram).value_or("");
  for (const std::string_view soname : kNvrtcSonames) {
    if (!LongTextContains(code, {soname.data(), soname.size()})) continue;
    const absl::StatusOr<std::string> library = NvrtcLoadedBy(path, std::string(soname));
    if (!library.ok() || IsOurNvrtc(*library)) continue;
    CUBINET_ASSIGN_OR_RETURN(const std::string ours,
                             links.AddNvrtc(std::filesystem::absolute(*library)));
    if (ours.find_first_of(" :") != std::string::npos)
      return Rejected("LD_PRELOAD cannot name ", ours,
                      "; choose a CUBINET_CACHE_DIR without a space or a colon");
    Prepend("LD_PRELOAD", ours);
  }
  return absl::OkStatus();
}

// A framework may swallow what a stand-in prints, so this is said before it starts.
void WarnOfUnwritableLog() {
  const std::string log = Variable("CUBINET_LOG");
  if (log.empty() || access((FileStamp(log).empty() ? ParentOf(log) : log).c_str(), W_OK) == 0)
    return;
  std::cerr << "cubinet: warning: CUBINET_LOG: " << SystemError("write " + log).message() << "\n";
}

absl::Status SetVariables(const std::string& command) {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, RealPath("/proc/self/exe"));
  for (const char* variable : kLauncherVariables) setenv(variable, program.c_str(), 1);
  // Our libnvrtc and our Python hooks know only this spelling.
  if (StrictFromEnvironment()) setenv("CUBINET_STRICT", "1", 1);
  // A build changes its working directory as it goes.
  for (const char* variable : kPathVariables) {
    if (!Variable(variable).empty())
      setenv(variable, std::filesystem::absolute(Variable(variable)).c_str(), 1);
  }
  WarnOfUnwritableLog();
  CUBINET_ASSIGN_OR_RETURN(const Links links, Links::Create());
  CUBINET_RETURN_IF_ERROR(HookNvcc(links));
  CUBINET_ASSIGN_OR_RETURN(const std::string python_hooks, links.AddPythonHooks());
  if (absl::StrContains(python_hooks, ':'))
    return Rejected("a search path cannot name ", python_hooks,
                    "; choose a CUBINET_CACHE_DIR without a colon");
  Prepend("PYTHONPATH", python_hooks);
  CUBINET_RETURN_IF_ERROR(HookNvrtcOnSearchPath(links));
  return HookNvrtcOfCommand(links, command);
}

}  // namespace

void AddExecCommand(CommandLine& program) {
  // main() takes these before any parsing.
  program.Subcommand("ptxas", "Stand in for ptxas, with its command line");
  program.Subcommand("nvcc", "Stand in for nvcc, with its command line; or give the path of one");

  CommandLine command = program.Subcommand(
      "exec", "Run a build or a program, with Cubinet in front of its compilers");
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
