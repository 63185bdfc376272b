#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/launch_options.h"
#include "client/cli/report.h"

namespace cubinet {

void AddRunCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("run", "Launch a kernel on numbers and .npy files");
  const auto launch = std::make_shared<LaunchOptions>();
  const auto id = std::make_shared<std::string>();
  command.Option("--kernel", "ID", *id, "Needed if there are several");
  launch->AddTo(command, R"(
  cubinet run saxpy.fatbin --grid 4 --block 256 1000 2.5 x.npy inout:y.npy=result.npy)");
  command.Action([launch, id]() -> int {
    if (const absl::Status status = launch->Resolve(); !status.ok())
      return FailUsage(status.message());
    auto prepared = launch->Prepare(launch->file, *id);
    const absl::Status status = prepared.ok()
                                    ? prepared->arguments.Run(prepared->kernel, launch->config)
                                    : prepared.status();
    return status.ok() ? kExitDone : Fail(status);
  });
}

}  // namespace cubinet
