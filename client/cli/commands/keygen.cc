#include <iostream>
#include <memory>

#include "client/bundle/signature.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/base/files.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::Status Generate(const std::string& name) {
  for (const std::string& path : {name + ".key", name + ".pub"}) {
    if (!FileStamp(path).empty())
      return Rejected(path, " exists, and a key that is replaced is lost; choose another name");
  }
  CUBINET_ASSIGN_OR_RETURN(const SigningKey key, SigningKey::Generate());
  const absl::Status written =
      ReplaceFile(name + ".key", key.Pem(), {.new_mode = 0600, .durable = true});
  if (!written.ok()) return Rejected(written.message());
  CUBINET_RETURN_IF_ERROR(ReplaceFile(name + ".pub", key.public_key().Pem(), {.durable = true}));
  std::cout << "wrote the private " << name << ".key and the public " << name << ".pub ("
            << key.public_key().Fingerprint() << ")\n";
  return absl::OkStatus();
}

}  // namespace

void AddKeygenCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("keygen", "Make an Ed25519 key pair for signing bundles");
  const auto name = std::make_shared<std::string>();
  command.Option("NAME", "", *name, "Writes NAME.key and NAME.pub");
  command.Examples(R"(
  cubinet keygen release)");
  command.Action([name] {
    const absl::Status status = Generate(*name);
    return status.ok() ? kExitDone : Fail(status);
  });
}

}  // namespace cubinet
