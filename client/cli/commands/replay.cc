#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "proto/stored_request.h"

namespace cubinet {
namespace {

struct ReplayArguments {
  std::string file;
  std::string output;
  std::string toolchain;
  bool json = false;
  ServerArguments server;
};

absl::StatusOr<Request> Load(const std::string& path) {
  CUBINET_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  CUBINET_ASSIGN_OR_RETURN(text, CleanText(path, text));
  absl::StatusOr<Request> request = ReadReproducer(text);
  return request.ok() ? request : WithContext(request.status(), path);
}

int Replay(const ReplayArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  const absl::Status usage = settings.ok()
                                 ? CheckOutputs({CodeOutput(arguments.output)}, {arguments.file})
                                 : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());
  absl::StatusOr<Request> request = Load(arguments.file);
  if (!request.ok()) return Fail(Rejected(request.status().message()));
  if (!arguments.toolchain.empty()) request->toolchain = arguments.toolchain;
  Result result = Client(*settings).Compile(*request);
  if (result.artifact.ok()) std::cerr << "cubinet: it compiles without a fault\n";
  return Deliver(std::move(result), arguments.output, arguments.json);
}

}  // namespace

void AddReplayCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("replay", "Run a crashed compile again from its reproducer");
  const auto arguments = std::make_shared<ReplayArguments>();
  command.Option("FILE", "", arguments->file, "A .repro file");
  command.Option("-o,--output", "FILE", arguments->output, "Keep the artifact, if there is one");
  command.Option("--toolchain", "NAME", arguments->toolchain, "Try another than the recorded one");
  command.Flag("--json", arguments->json, "Print the result as JSON");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet replay kernel.cubin.repro
  cubinet replay kernel.cubin.repro --toolchain cuda-13.5      is it fixed there?)");
  command.Action([arguments] { return Replay(*arguments); });
}

}  // namespace cubinet
