#include <unistd.h>

#include <memory>

#include "base/environment.h"
#include "base/files.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/connection.h"
#include "proto/normalize.h"

namespace cubinet {
namespace {

struct EntryArguments {
  std::string key;
  std::string file = "-";
  std::string space = Variable("CUBINET_NAMESPACE");
  ServerArguments server;
};

int Get(Connection& connection, const EntryName& name, const std::string& file) {
  const absl::StatusOr<std::string> content = connection.GetEntry(name);
  if (!content.ok())
    return (absl::IsNotFound(content.status()) ? FailInput : Fail)(content.status());
  const absl::Status written =
      file == "-" ? WriteAll(STDOUT_FILENO, *content) : ReplaceFile(file, *content);
  return written.ok() ? kExitDone : Fail(written);
}

int Put(Connection& connection, const EntryName& name, const std::string& file) {
  absl::StatusOr<std::string> content =
      file == "-" ? ReadAll(STDIN_FILENO, kMaxInputBytes) : ReadFile(file, kMaxInputBytes);
  if (!content.ok()) return FailInput(content.status());
  const absl::Status status = connection.PutEntry(name, File::FromContent("", *std::move(content)));
  return status.ok() ? kExitDone : Fail(status);
}

void Finish(CommandLine& command, const std::shared_ptr<EntryArguments>& arguments,
            decltype(&Get) act) {
  command.Option("--namespace", "NAME", arguments->space, "CUBINET_NAMESPACE, or else default");
  arguments->server.AddTo(command);
  command.Action([arguments, act] {
    const absl::StatusOr<ClientSettings> settings = arguments->server.Settings();
    const auto name =
        settings.ok() ? EntryName::Of(arguments->space, arguments->key) : settings.status();
    if (!name.ok()) return FailUsage(name.status().message());
    // A framework asks once for each kernel, and must not wait each time for a server that is down.
    Connection connection(*settings, kOutagePause);
    return act(connection, *name, arguments->file);
  });
}

}  // namespace

void AddEntryCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("entry", "Keep on the server what a framework compiled itself");
  command.Examples(R"(
  cubinet entry put my-jit/3f9a kernel.o --namespace team
  cubinet entry get my-jit/3f9a -o kernel.o --namespace team      status 1 if there is none)");
  const auto arguments = std::make_shared<EntryArguments>();

  CommandLine get = command.Subcommand("get", "Fetch and verify an entry");
  get.Option("KEY", "", arguments->key, "");
  get.Option("-o,--output", "FILE", arguments->file, "Default: stdout");
  Finish(get, arguments, Get);

  CommandLine put = command.Subcommand("put", "Store one, in place of any with that key");
  put.Option("KEY", "", arguments->key, "Any text of up to 4096 bytes");
  put.Option("FILE", "", arguments->file, "Up to 256 MiB; - for stdin");
  Finish(put, arguments, Put);
}

}  // namespace cubinet
