#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/retrying_stub.h"

namespace cubinet {

void AddScrubCommand(CommandLine& program) {
  CommandLine command = program.Subcommand(
      "scrub", "Verify all that a server stores now, and mend or drop what is damaged");
  const auto server = std::make_shared<ServerArguments>();
  server->AddTo(command);
  command.Examples(R"(
  cubinet scrub --server 127.0.0.1:7455)");
  command.Action([server]() -> int {
    const absl::StatusOr<ClientSettings> settings = server->Settings();
    if (!settings.ok()) return FailUsage(settings.status().message());
    RetryingStub server(*settings);
    const absl::StatusOr<uint64_t> damaged = server.Scrub();
    const absl::StatusOr<ServerStats> stats = damaged.ok() ? server.GetStats() : damaged.status();
    if (!stats.ok()) return Fail(stats.status());
    std::cout << "damaged entries found: " << *damaged << "\n";
    for (const std::string& problem : stats->problems) std::cout << "problem: " << problem << "\n";
    return stats->problems.empty() ? kExitDone : kExitRejected;
  });
}

}  // namespace cubinet
