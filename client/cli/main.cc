#include <absl/synchronization/mutex.h>
#include <cstdlib>
#include <iostream>

#include "base/paths.h"
#include "client/cli/commands.h"
#include "client/cli/stand_in/stand_in.h"

int main(int argc, char** argv) {
  // Debian's Abseil would track the order of all of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Its own lines would bury the message that names the cause.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  // A stand-in is called through a link with its name, or as a command.
  for (int i = 0; i < std::min(argc, 2); ++i) {
    if (!cubinet::IsStandInName(i == 0 ? cubinet::BaseName(argv[0]) : argv[1])) continue;
    const int status = cubinet::RunStandIn(argv[i], {argv + i + 1, argv + argc});
    std::cout.flush();
    std::_Exit(status);
  }

  cubinet::CommandLine program("cubinet", "Compiles CUDA kernels ahead of time, through a cache.");
  program.Examples(R"(
  cubinet compile saxpy.cu -t sm_80,sm_90a -o saxpy.fatbin
  cubinet inspect saxpy.fatbin
  cubinet build kernels.toml -o kernels.bundle
  cubinet compile --help

Exit status: 0 done; 1 input rejected or a check failed; 2 wrong usage; 3 service or compiler fault.
Environment: CUBINET_SERVER, CUBINET_TOKEN, CUBINET_TLS_CA, CUBINET_CACHE_DIR, CUBINET_CACHE_SIZE,
CUBINET_NAMESPACE, CUBINET_OFFLINE, CUBINET_RECORD, CUBINET_TOOLCHAIN, CUBINET_TOOLCHAIN_DIR.)");
  for (const auto add :
       {cubinet::AddCompileCommand,   cubinet::AddLinkCommand,    cubinet::AddInspectCommand,
        cubinet::AddRunCommand,       cubinet::AddBenchCommand,   cubinet::AddTraceCommand,
        cubinet::AddBuildCommand,     cubinet::AddListCommand,    cubinet::AddCheckCommand,
        cubinet::AddSplitCommand,     cubinet::AddMergeCommand,   cubinet::AddUnpackCommand,
        cubinet::AddPrefetchCommand,  cubinet::AddExportCommand,  cubinet::AddDiffCommand,
        cubinet::AddBisectCommand,    cubinet::AddExplainCommand, cubinet::AddVerifyCommand,
        cubinet::AddKeygenCommand,    cubinet::AddSignCommand,    cubinet::AddPinCommand,
        cubinet::AddToolchainCommand, cubinet::AddStatsCommand,   cubinet::AddDoctorCommand,
        cubinet::AddReplayCommand,    cubinet::AddStopCommand,    cubinet::AddTokenCommand,
        cubinet::AddScrubCommand,     cubinet::AddBackupCommand,  cubinet::AddExecCommand,
        cubinet::AddEntryCommand}) {
    add(program);
  }
  const int status = program.Run(argc, argv);
  // Waiting for gRPC's threads to wind down would only add to every compile.
  std::_Exit(std::cout.flush() ? status : cubinet::kExitFault);
}
