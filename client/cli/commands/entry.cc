#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/retrying_stub.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/replace_file.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

struct EntryArguments {
  std::string key;
  std::string file = "-";
  std::string space = Variable("CUBINET_NAMESPACE");
  ServerArguments server;
};

int Get(RetryingStub& server, const OpaqueName& name, const std::string& file) {
  if (const absl::Status clash = CheckOutputs({AnyOutput(file)}, {}); !clash.ok())
    return FailUsage(clash.message());
  const absl::StatusOr<std::string> content = server.GetEntry(name);
  if (!content.ok())
    return (absl::IsNotFound(content.status()) ? FailInput : Fail)(content.status());
  const absl::Status written =
      file == "-" ? WriteAll(STDOUT_FILENO, *content) : ReplaceFile(file, *content);
  return written.ok() ? kExitDone : Fail(written);
}

int Put(RetryingStub& server, const OpaqueName& name, const std::string& file) {
  absl::StatusOr<std::string> content =
      file == "-" ? ReadAll(STDIN_FILENO, kMaxInputBytes) : ReadFile(file, kMaxInputBytes);
  if (!content.ok()) return FailInput(content.status());
  const absl::Status status = server.PutEntry(name, File::FromContent("", *std::move(content)));
  return status.ok() ? kExitDone : Fail(status);
}

struct ManyArguments {
  std::vector<std::string> keys;
  EntryFilter filter;
  bool json = false;
  ServerArguments server;
};

int List(RetryingStub& server, const ManyArguments& arguments) {
  absl::StatusOr<std::vector<EntryInfo>> entries = server.ListEntries(arguments.filter);
  if (!entries.ok()) return Fail(entries.status());
  std::ranges::sort(*entries, {}, [](const EntryInfo& entry) {
    return std::tie(entry.name.space(), entry.name.key());
  });
  auto list = nlohmann::ordered_json::array();
  for (const auto& [name, content, writer, written_at] : *entries) {
    if (!arguments.json) {
      std::cout << name.space() << "\t" << absl::Utf8SafeCHexEscape(name.key()) << "\t" << writer
                << "\t" << TimeText(written_at) << "\n";
      continue;
    }
    list.push_back({{"namespace", name.space()},
                    {"key", name.key()},
                    {"digest", content.Hex()},
                    {"writer", writer},
                    {"written_at", TimeText(written_at)}});
  }
  if (arguments.json) PrintJson({{"entries", list}});
  return kExitDone;
}

int Remove(RetryingStub& server, const ManyArguments& arguments) {
  const EntryFilter& filter = arguments.filter;
  if (arguments.keys.empty() == filter.writer.empty())
    return FailUsage("name the entries to remove by their keys, or by their --writer");
  if (arguments.keys.empty()) {
    const absl::StatusOr<uint64_t> removed = server.RemoveEntries(filter);
    if (!removed.ok()) return Fail(removed.status());
    std::cout << "removed " << *removed << " of " << filter.writer << "\n";
  }
  const std::string space = filter.space.empty() ? Variable("CUBINET_NAMESPACE") : filter.space;
  for (const std::string& key : arguments.keys) {
    const absl::StatusOr<OpaqueName> name = OpaqueName::Of(space, key);
    if (!name.ok()) return FailUsage(name.status().message());
    const absl::Status status = server.RemoveEntry(*name);
    if (!status.ok()) return (absl::IsNotFound(status) ? FailInput : Fail)(status);
  }
  return kExitDone;
}

void Finish(CommandLine& command, const std::shared_ptr<ManyArguments>& arguments,
            decltype(&List) act) {
  arguments->server.AddTo(command);
  command.Action([arguments, act] {
    const absl::StatusOr<ClientSettings> settings = arguments->server.Settings();
    if (!settings.ok()) return FailUsage(settings.status().message());
    RetryingStub server(*settings);
    return act(server, *arguments);
  });
}

void Finish(CommandLine& command, const std::shared_ptr<EntryArguments>& arguments,
            decltype(&Get) act) {
  command.Option("--namespace", "NAME", arguments->space, "CUBINET_NAMESPACE, or else default");
  arguments->server.AddTo(command);
  command.Action([arguments, act] {
    const absl::StatusOr<ClientSettings> settings = arguments->server.Settings();
    const auto name =
        settings.ok() ? OpaqueName::Of(arguments->space, arguments->key) : settings.status();
    if (!name.ok()) return FailUsage(name.status().message());
    // A framework asks once for each kernel, and must not wait each time for a server that is down.
    RetryingStub server(*settings, kOutagePause);
    return act(server, *name, arguments->file);
  });
}

}  // namespace

void AddEntryCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("entry", "Keep on the server what a framework compiled itself");
  command.Examples(R"(
  cubinet entry put my-jit/3f9a kernel.o --namespace team
  cubinet entry get my-jit/3f9a -o kernel.o --namespace team      status 1 if there is none
  cubinet entry remove --writer intern)");
  const auto arguments = std::make_shared<EntryArguments>();

  CommandLine get = command.Subcommand("get", "Fetch and verify an entry");
  get.Option("KEY", "", arguments->key, "");
  get.Option("-o,--output", "FILE", arguments->file, "Default: stdout");
  Finish(get, arguments, Get);

  CommandLine put = command.Subcommand("put", "Store one, in place of any with that key");
  put.Option("KEY", "", arguments->key, "Any text of up to 4096 bytes");
  put.Option("FILE", "", arguments->file, "Up to 256 MiB; - for stdin");
  Finish(put, arguments, Put);

  const auto many = std::make_shared<ManyArguments>();
  CommandLine list =
      command.Subcommand("list", "Show each entry's namespace, key, writer and time");
  list.NonEmptyOption("--namespace", "NAME", many->filter.space, "Only those in this one (all)");
  list.NonEmptyOption("--writer", "NAME", many->filter.writer, "Only those of this grant");
  list.Flag("--json", many->json, "Print JSON");
  Finish(list, many, List);

  CommandLine remove = command.Subcommand("remove", "Remove entries, or all of one writer's");
  remove.Option("[KEY]", "", many->keys, "");
  remove.NonEmptyOption("--writer", "NAME", many->filter.writer,
                        "The name of a grant, also a revoked one; it takes an admin");
  remove.NonEmptyOption("--namespace", "NAME", many->filter.space,
                        "For keys, CUBINET_NAMESPACE or else default; for a writer, all");
  Finish(remove, many, Remove);
}

}  // namespace cubinet
