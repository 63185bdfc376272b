#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/retrying_stub.h"

namespace cubinet {

void AddBackupCommand(CommandLine& program) {
  CommandLine command = program.Subcommand(
      "backup", "Copy a running server's data into its --backup-dir, and print the path");
  const auto name = std::make_shared<std::string>();
  const auto server = std::make_shared<ServerArguments>();
  command.NonEmptyOption("--name", "NAME", *name, "Of the new folder (the time, in UTC)");
  server->AddTo(command);
  command.Examples(R"(
  cubinet backup --server 127.0.0.1:7455 --name before-upgrade
  cubinetd --data-dir new-data --restore backups/before-upgrade)");
  command.Action([name, server]() -> int {
    const absl::StatusOr<ClientSettings> settings = server->Settings();
    if (!settings.ok()) return FailUsage(settings.status().message());
    const absl::StatusOr<std::string> path = RetryingStub(*settings).Backup(*name);
    if (!path.ok()) return Fail(path.status());
    std::cout << *path << "\n";
    return kExitDone;
  });
}

}  // namespace cubinet
