#include <absl/synchronization/mutex.h>
#include <iostream>

#include "cache/backup.h"
#include "core/command_line/command_line.h"
#include "server/config.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  // Debian's Abseil would track the order of all of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  cubinet::CommandLine command("cubinetd",
                               "Compiles CUDA kernels for its clients and caches them.");
  cubinet::ServerOptions options(command);
  command.Action([&]() -> int {
    const absl::StatusOr<cubinet::ServerConfig> config = options.Finish();
    absl::Status status = config.status();
    if (status.ok())
      status = config->restore.empty()
                   ? cubinet::Serve(*config)
                   : cubinet::RestoreBackup(config->restore, config->cache.data_dir);
    if (status.ok()) return cubinet::kExitDone;
    std::cerr << "cubinetd: " << status.message() << "\n";
    return absl::IsInvalidArgument(status) ? cubinet::kExitUsage : cubinet::kExitFault;
  });
  return command.Run(argc, argv);
}
