#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "client/build/bundle_file.h"
#include "client/build/release_index.h"
#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/session/session.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr size_t kBytesInAnUpload = size_t{32} << 20;
// The server drops content that it finds damaged, and the next round sends that again.
constexpr int kRounds = 3;

struct PinArguments {
  std::vector<std::string> bundle;
  std::string name;
  std::string key;
  bool list = false;
  bool json = false;
  std::string remove;
  ServerArguments server;
};

absl::Status UploadAndPin(RetryingStub& server, const Bundle& bundle, const File& index,
                          const ReleaseName& name) {
  std::set<Digest> code;
  std::vector<File> pending = {index};
  size_t pending_bytes = 0;
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) {
    for (const Variant& variant : entry.variants) {
      if (!code.insert(variant.digest).second || !bundle.HasCode(variant)) continue;
      CUBINET_ASSIGN_OR_RETURN(std::string content, bundle.ReadCode(variant));
      pending_bytes += content.size();
      pending.push_back(File::FromContent("", std::move(content)));
    }
    if (pending_bytes < kBytesInAnUpload) return absl::OkStatus();
    pending_bytes = 0;
    return server.Upload(std::exchange(pending, {}), name.Route(), /*all=*/false);
  }));
  CUBINET_RETURN_IF_ERROR(server.Upload(pending, name.Route(), /*all=*/false));
  return server.Pin({name, index.digest}, {code.begin(), code.end()});
}

// Empty if there is none.
absl::StatusOr<std::string> PinnedIndex(RetryingStub& server, const ReleaseName& name,
                                        const Bundle& bundle) {
  const auto pinned = server.ListReleases(name);
  if (!pinned.ok() || pinned->empty()) return "";
  const Digest& digest = pinned->front().index;
  // The server's copy may be what this is to mend.
  CUBINET_ASSIGN_OR_RETURN(const std::string own, bundle.Index());
  return digest == Digest::Of(own) ? own : server.Fetch(digest, digest).value_or("");
}

absl::Status Pin(RetryingStub& server, const PinArguments& arguments, const ReleaseName& name) {
  CUBINET_ASSIGN_OR_RETURN(const std::optional<SigningKey> key, ReadSigningKey(arguments.key));
  CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, OpenForRelease(arguments.bundle[0]));
  CUBINET_ASSIGN_OR_RETURN(const std::string earlier, PinnedIndex(server, name, bundle));
  CUBINET_ASSIGN_OR_RETURN(std::string bytes, IndexOfRelease(bundle, name, key, earlier));
  const File index = File::FromContent("", std::move(bytes));
  absl::Status status;
  for (int round = 0; round == 0 || (round < kRounds && absl::IsNotFound(status)); ++round)
    status = UploadAndPin(server, bundle, index, name);
  if (status.ok())
    std::cout << "pinned " << name.Text() << ": " << Count(bundle.entry_count(), "kernel") << "\n";
  return status;
}

absl::Status List(RetryingStub& server, bool json) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> releases, server.ListReleases({}));
  auto list = nlohmann::ordered_json::array();
  for (const Release& release : releases) {
    const std::string time = TimeText(release.pinned_at);
    list.push_back(
        {{"name", release.name.Text()}, {"index", release.index.Hex()}, {"pinned_at", time}});
    if (!json) std::cout << release.name.Text() << "  " << time << "\n";
  }
  if (json) PrintJson({{"releases", list}});
  return absl::OkStatus();
}

int Run(const PinArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const size_t actions =
      arguments.bundle.size() + (arguments.list ? 1 : 0) + (arguments.remove.empty() ? 0 : 1);
  if (actions != 1 || arguments.bundle.empty() != arguments.name.empty())
    return FailUsage("give a BUNDLE and its --name, or --list, or --remove NAME");
  const absl::StatusOr<ReleaseName> name = ReleaseName::Parse(arguments.name + arguments.remove);
  if (!arguments.list && !name.ok()) return FailUsage(name.status().message());

  RetryingStub server(*settings);
  absl::Status status;
  if (arguments.list) status = List(server, arguments.json);
  if (!arguments.remove.empty()) status = server.Unpin(*name);
  if (!arguments.bundle.empty()) status = Pin(server, arguments, *name);
  if (status.ok()) return kExitDone;
  return absl::IsNotFound(status) || absl::IsAlreadyExists(status) ? FailInput(status)
                                                                   : Fail(status);
}

}  // namespace

void AddPinCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("pin", "Keep a bundle on the server as a named release");
  const auto arguments = std::make_shared<PinArguments>();
  command.Option("[BUNDLE]", "", arguments->bundle,
                 "Its code is never evicted, and runtimes can fetch it by name and id");
  command.Option("--name,--release", "[NAMESPACE/]NAME", arguments->name,
                 "It stands for this bundle for ever");
  command.NonEmptyOption("--sign", "KEY", arguments->key, "Sign it under that name");
  command.Flag("--list", arguments->list, "List the server's releases");
  command.Flag("--json", arguments->json, "List them as JSON");
  command.Option("--remove", "NAME", arguments->remove, "Let that release's code be evicted");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet pin kernels.bundle --name ops-1.4.0 --sign release.key
  cubinet prefetch --release ops-1.4.0 --device 9.0
  cubinet pin --remove ops-1.3.0)");
  command.Action([arguments] { return Run(*arguments); });
}

}  // namespace cubinet
