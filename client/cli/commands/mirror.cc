#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "client/build/bundle_file.h"
#include "client/build/release_index.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/mirror/folder.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct MirrorArguments {
  std::string bundle;
  std::string name;
  std::string key;
  std::string folder;
};

absl::Status WriteRelease(const MirrorArguments& arguments, const ReleaseName& name) {
  CUBINET_ASSIGN_OR_RETURN(const std::optional<SigningKey> key, ReadSigningKey(arguments.key));
  CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, OpenForRelease(arguments.bundle));
  CUBINET_ASSIGN_OR_RETURN(MirrorFolder folder, MirrorFolder::Open(arguments.folder));
  CUBINET_ASSIGN_OR_RETURN(const std::string earlier, folder.IndexOf(name));
  CUBINET_ASSIGN_OR_RETURN(const std::string index, IndexOfRelease(bundle, name, key, earlier));
  CUBINET_ASSIGN_OR_RETURN(const MirrorFolder::Added added, folder.Add(name, bundle, index));
  std::cout << absl::StrCat(name.Text(), " is in ", arguments.folder, ": ",
                            Count(bundle.entry_count(), "kernel"), "; ",
                            Count(added.files, "new file"), " of ", added.bytes, " bytes, and ",
                            added.shared_files, " that it had\n");
  return absl::OkStatus();
}

int Run(const MirrorArguments& arguments) {
  if (arguments.name.empty() || arguments.folder.empty())
    return FailUsage("give the release's --name, and the mirror's folder with -o");
  if (absl::StrContains(arguments.folder, "://"))
    return FailUsage("-o takes a local folder, which you then copy to your host or bucket");
  const absl::StatusOr<ReleaseName> name = ReleaseName::Parse(arguments.name);
  if (!name.ok()) return FailUsage(name.status().message());
  const absl::Status status = WriteRelease(arguments, *name);
  if (status.ok()) return kExitDone;
  return absl::IsAlreadyExists(status) ? FailInput(status) : Fail(status);
}

}  // namespace

void AddMirrorCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("mirror", "Write a release as files for any web server");
  const auto arguments = std::make_shared<MirrorArguments>();
  command.Option("BUNDLE", "", arguments->bundle,
                 "Clients fetch its kernels through CUBINET_MIRROR");
  command.Option("--name,--release", "[NAMESPACE/]NAME", arguments->name,
                 "It stands for this bundle for ever");
  command.NonEmptyOption("--sign", "KEY", arguments->key, "Sign it under that name");
  command.Option("-o,--output", "DIR", arguments->folder,
                 "It may hold other releases, and shares their code");
  command.Examples(R"(
  cubinet mirror kernels.bundle --name ops-1.4.0 --sign release.key -o site/ops
  CUBINET_MIRROR=https://example.com/ops cubinet prefetch --release ops-1.4.0 --trust release.pub)");
  command.Action([arguments] { return Run(*arguments); });
}

}  // namespace cubinet
