#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "client/build/bundle_file.h"
#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/base/files.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct SignArguments {
  std::string bundle;
  std::string key;
  std::string release;
};

absl::StatusOr<std::string> Signed(const SignArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(const std::optional<SigningKey> key, ReadSigningKey(arguments.key));
  CUBINET_ASSIGN_OR_RETURN(std::string bytes,
                           ReadFile(arguments.bundle, std::numeric_limits<int64_t>::max()));
  CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::View(bytes, arguments.bundle));
  CUBINET_RETURN_IF_ERROR(bundle.CheckFitForRelease());
  const std::string signature = key->Sign(bundle.digest(), arguments.release);
  if (absl::StrContains(bundle.signatures(), signature)) return bytes;
  if (ParseSignatures(bundle.signatures()).size() >= kMaxSignatures)
    return Rejected(arguments.bundle, " has ", kMaxSignatures, " signatures, which is the limit");
  return bytes + signature;
}

}  // namespace

void AddSignCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("sign", "Add a signature to a bundle");
  const auto arguments = std::make_shared<SignArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "It keeps the signatures that it has");
  command.Option("--key", "KEY", arguments->key, "Required: a private key from `cubinet keygen`");
  command.NonEmptyOption("--release", "NAME", arguments->release,
                         "The name under which it may be pinned");
  command.Examples(R"(
  cubinet sign kernels.bundle --key release.key --release ops-1.4.0)");
  command.Action([arguments]() -> int {
    if (arguments->key.empty()) return FailUsage("name the private key with --key");
    if (const absl::Status usage = ResolveRelease(arguments->release); !usage.ok())
      return FailUsage(usage.message());
    const absl::StatusOr<std::string> bytes = Signed(*arguments);
    if (!bytes.ok()) return FailInput(bytes.status());
    const absl::Status written = ReplaceFile(arguments->bundle, *bytes);
    return written.ok() ? kExitDone : Fail(written);
  });
}

}  // namespace cubinet
