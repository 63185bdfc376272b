#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "client/build/bundle_file.h"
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

// What is pinned keeps its signatures, and gains those for this name: the bundle's, and `key`'s.
absl::StatusOr<std::string> IndexToPin(RetryingStub& server, const ReleaseName& name,
                                       const Bundle& bundle, const std::optional<SigningKey>& key) {
  CUBINET_ASSIGN_OR_RETURN(const std::string as_it_is, bundle.Index());
  std::string index = as_it_is.substr(0, as_it_is.size() - bundle.signatures().size());
  const size_t unsigned_size = index.size();
  if (const auto pinned = server.ListReleases(name); pinned.ok() && !pinned->empty()) {
    const Digest& digest = pinned->front().index;
    // The server's copy may be what this is to mend.
    const std::string earlier =
        digest == Digest::Of(as_it_is) ? as_it_is : server.Fetch(digest, digest).value_or("");
    if (earlier.starts_with(index)) index = earlier;
  }
  const std::string offered =
      bundle.signatures() + (key ? key->Sign(bundle.digest(), name.Text()) : "");
  for (const Signature& signature : ParseSignatures(offered)) {
    if (signature.release == name.Text() &&
        index.find(signature.bytes, unsigned_size) == std::string::npos) {
      index += signature.bytes;
    }
  }
  // Runtimes that check would refuse it, and the name would be spent.
  if (!offered.empty() && index.size() == unsigned_size) {
    return Rejected(bundle.name(), " is signed, but not as ", name.Text(),
                    "; pin it with --sign KEY, or first run `cubinet sign --release ", name.Text(),
                    "` on it");
  }
  CUBINET_RETURN_IF_ERROR(Bundle::View(index, "the release").status());
  return index;
}

absl::Status Pin(RetryingStub& server, const PinArguments& arguments, const ReleaseName& name) {
  CUBINET_ASSIGN_OR_RETURN(const std::optional<SigningKey> key, ReadSigningKey(arguments.key));
  const absl::StatusOr<Bundle> bundle = Bundle::Open(arguments.bundle[0]);
  absl::Status status = bundle.ok() ? bundle->CheckFitForRelease() : bundle.status();
  if (!status.ok()) return Rejected(status.message());
  CUBINET_ASSIGN_OR_RETURN(std::string bytes, IndexToPin(server, name, *bundle, key));
  const File index = File::FromContent("", std::move(bytes));
  for (int round = 0; round == 0 || (round < kRounds && absl::IsNotFound(status)); ++round)
    status = UploadAndPin(server, *bundle, index, name);
  if (status.ok())
    std::cout << "pinned " << name.Text() << ": " << Count(bundle->entry_count(), "kernel") << "\n";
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
