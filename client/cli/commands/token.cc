#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "absl/strings/escaping.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/access/grants.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct TokenArguments {
  std::string file;
  std::string role;
  Grant grant;
};

absl::Status AddToken(TokenArguments arguments) {
  if (arguments.file.empty() || arguments.role.empty())
    return Rejected("--access and --role are required");
  CUBINET_ASSIGN_OR_RETURN(arguments.grant.role, ParseRole(arguments.role));
  std::string secret(32, '\0');
  if (getentropy(secret.data(), secret.size()) != 0) return SystemError("get random bytes");
  const std::string token = "cubinet_" + absl::WebSafeBase64Escape(secret);
  arguments.grant.token = Digest::Of(token);

  // The file itself is replaced, and a lock file beside it could shut out the file's owner.
  const std::string folder = ParentOf(FollowLinks(arguments.file));
  const Fd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid() || flock(lock.get(), LOCK_EX) != 0) return SystemError("lock " + folder);
  const absl::StatusOr<std::string> before = ReadFile(arguments.file);
  if (!before.ok() && !absl::IsNotFound(before.status())) return before.status();
  CUBINET_ASSIGN_OR_RETURN(const std::string after,
                           WithGrant(arguments.file, before.value_or(""), arguments.grant));
  // This comes first, so that no grant stays behind whose token nobody got.
  CUBINET_RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, token + "\n"));
  CUBINET_RETURN_IF_ERROR(ReplaceFile(arguments.file, after, {.durable = true}));
  if (!before.ok()) std::cerr << "cubinet: " << arguments.file << " is a new file\n";
  return absl::OkStatus();
}

}  // namespace

void AddTokenCommand(CommandLine& program) {
  CommandLine command = program.Subcommand(
      "token", "Print a new token, and add its digest to a server's access file");
  const auto arguments = std::make_shared<TokenArguments>();
  command.Option("NAME", "", arguments->grant.name, "Who gets it, for the log");
  command.Option("--access", "FILE", arguments->file, "Required: the file of `cubinetd --access`");
  command.Option("--role", "ROLE", arguments->role, "Required: read, compile, publish or admin");
  command.Option("--namespace", "NAME", arguments->grant.namespaces,
                 "One in which it may write entries or, as a publisher, releases; may be repeated");
  command.Examples(R"(
  cubinet token pull-requests --access access.toml --role compile
  cubinet token release-job --access access.toml --role publish --namespace default)");
  command.Action([arguments]() -> int {
    const absl::Status status = AddToken(*arguments);
    if (status.ok()) return kExitDone;
    return absl::IsInvalidArgument(status) ? FailUsage(status.message()) : Fail(status);
  });
}

}  // namespace cubinet
