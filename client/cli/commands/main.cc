#include <absl/synchronization/mutex.h>
#include <malloc.h>

#include <cstdlib>
#include <iostream>

#include "client/cli/commands/commands.h"
#include "client/stand_ins/stand_in.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"

namespace cubinet {
namespace {

void AddOtherCommands(CommandLine& program) {
  for (const auto add :
       {AddLinkCommand,      AddInspectCommand, AddRunCommand,    AddBenchCommand,
        AddTraceCommand,     AddBuildCommand,   AddListCommand,   AddCheckCommand,
        AddSplitCommand,     AddMergeCommand,   AddUnpackCommand, AddPrefetchCommand,
        AddExportCommand,    AddDiffCommand,    AddBisectCommand, AddExplainCommand,
        AddVerifyCommand,    AddKeygenCommand,  AddSignCommand,   AddPinCommand,
        AddToolchainCommand, AddStatsCommand,   AddDoctorCommand, AddReplayCommand,
        AddStopCommand,      AddTokenCommand,   AddScrubCommand,  AddBackupCommand,
        AddExecCommand,      AddEntryCommand,   AddShareCommand}) {
    add(program);
  }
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
  cubinet::AddCompileCommand(program);
  // Setting up the other commands would take a sixth of a cache hit's time.
  if (argc < 2 || argv[1] != std::string_view("compile")) cubinet::AddOtherCommands(program);
  const int status = program.Run(argc, argv);
  // Waiting for gRPC's threads to wind down would only add to every compile.
  std::_Exit(std::cout.flush() ? status : cubinet::kExitFault);
}
