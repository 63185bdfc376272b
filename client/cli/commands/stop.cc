#include <iostream>

#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/rpc/local_server.h"
#include "core/base/environment.h"

namespace cubinet {

void AddStopCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("stop", "Stop the per-user server; the next miss starts it again");
  command.Examples(R"(
  cubinet stop
  CUBINET_CACHE_DIR=ci-cache cubinet stop      before that folder is archived)");
  command.Action([]() -> int {
    const absl::StatusOr<bool> stopped = LocalServer(DefaultCacheDirectory()).Stop();
    if (!stopped.ok()) return Fail(stopped.status());
    std::cout << (*stopped ? "the per-user server has stopped\n"
                           : "no per-user server is running\n");
    return kExitDone;
  });
}

}  // namespace cubinet
