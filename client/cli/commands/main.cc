#include <absl/synchronization/mutex.h>
#include <malloc.h>

#include <cstdlib>
#include <iostream>

#include "client/agent/agent.h"
#include "client/cli/commands/commands.h"
#include "client/launcher/host_compiler.h"
#include "client/stand_ins/stand_in.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"

namespace cubinet {
namespace {

void AddCommands(CommandLine& program) {
  const auto add = [&](const char* task, std::initializer_list<void (*)(CommandLine&)> commands) {
    for (const auto add_command : commands) add_command(program);
    program.GroupSubcommands(task);
  };
  add("Cache a build or a program that you have",
      {AddExecCommand, AddReportCommand, AddExplainCommand, AddShareCommand});
  add("Compile kernels", {AddCompileCommand, AddLinkCommand, AddBuildCommand, AddReplayCommand});
  add("Look at compiled code",
      {AddInspectCommand, AddDiffCommand, AddBisectCommand, AddVerifyCommand});
  add("Work with bundles", {AddListCommand, AddCheckCommand, AddSplitCommand, AddMergeCommand,
                            AddUnpackCommand, AddExportCommand});
  add("Publish and fetch releases",
      {AddKeygenCommand, AddSignCommand, AddPinCommand, AddMirrorCommand, AddPrefetchCommand});
  add("Run kernels on a GPU", {AddRunCommand, AddBenchCommand, AddTraceCommand});
  add("Look after a server",
      {AddDoctorCommand, AddToolchainCommand, AddStatsCommand, AddTokenCommand, AddEntryCommand,
       AddScrubCommand, AddBackupCommand, AddStopCommand});
}

// The forms whose arguments are a compiler's, which our own parser must not see.
std::optional<int> RunWithCompilersWords(const std::vector<std::string>& words) {
  const auto after = [&](size_t index) {
    return std::vector(words.begin() + static_cast<ptrdiff_t>(index) + 1, words.end());
  };
  if (words.empty()) return std::nullopt;
  if (IsStandInName(BaseName(words[0]))) return RunStandIn(words[0], after(0));
  if (words.size() < 2) return std::nullopt;
  if (NamesCompiler(words[1])) return RunStandIn(words[1], after(1));
  if (words[1] == kAgentArgument) return RunAgent();
  if (words[1] == kTellSurroundings) {
    TellSurroundings();
    return kExitDone;
  }
  if (words[1] != "explain") return std::nullopt;
  bool json = false;
  for (size_t i = 2; i < words.size(); ++i) {
    if (BaseName(words[i]) == "nvcc") return ExplainNvcc(words[i], after(i), json);
    if (words[i] != "--json" && words[i] != "--" && BaseName(words[i]) != "cubinet") break;
    json = json || words[i] == "--json";
  }
  return std::nullopt;
}

}  // namespace
}  // namespace cubinet

int main(int argc, char** argv) {
  // Debian's Abseil would track the order of all of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Buffers of a few hundred KiB then reuse each other's pages.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  cubinet::DeferInterruptsWhileWriting();
  // Its own lines would bury the message that names the cause.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  if (const std::optional<int> status = cubinet::RunWithCompilersWords({argv, argv + argc})) {
    std::cout.flush();
    std::_Exit(*status);
  }

  cubinet::CommandLine program("cubinet", "Compiles CUDA kernels ahead of time, through a cache.");
  program.Examples(R"(
  cubinet exec -- pip wheel .
  cubinet exec -- python app.py
  cubinet nvcc -c kernel.cu -arch=sm_90 -o kernel.o
  cubinet compile saxpy.cu -t sm_80,sm_90a -o saxpy.fatbin
  cubinet inspect saxpy.fatbin
  cubinet build kernels.toml -o kernels.bundle
  cubinet compile --help

Exit status: 0 done; 1 input rejected or a check failed; 2 wrong usage; 3 service or compiler fault.
Environment: CUBINET_SERVER, CUBINET_TOKEN, CUBINET_TLS_CA, CUBINET_CACHE_DIR, CUBINET_CACHE_SIZE,
CUBINET_MIRROR, CUBINET_NAMESPACE, CUBINET_OFFLINE, CUBINET_RECORD, CUBINET_TOOLCHAIN,
CUBINET_TOOLCHAIN_DIR; in front of nvcc also CUBINET_BASE_DIR, CUBINET_LOG, CUBINET_STRICT.)");
  // Setting up the other commands would take a sixth of a cache hit's time.
  if (argc >= 2 && argv[1] == std::string_view("compile")) {
    cubinet::AddCompileCommand(program);
  } else {
    cubinet::AddCommands(program);
  }
  const int status = program.Run(argc, argv);
  // Waiting for gRPC's threads to wind down would only add to every compile.
  std::_Exit(std::cout.flush() ? status : cubinet::kExitFault);
}
