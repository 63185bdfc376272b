#include "server/call_guard.h"

#include <grpcpp/server_context.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/access/own_user_only.h"
#include "core/base/status.h"
#include "proto/grpc_status.h"
#include "proto/retry_after.h"
#include "server/log.h"
#include "server/peer_user.h"

namespace cubinet {
namespace {

constexpr size_t kMaxIdBytes = 64;

absl::string_view Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

absl::string_view TokenOf(const grpc::ServerContext& context) {
  constexpr absl::string_view kScheme = "bearer ";
  const absl::string_view value = Header(context, "authorization");
  return absl::StartsWithIgnoreCase(value, kScheme) ? value.substr(kScheme.size()) : value;
}

std::vector<std::string> CertificateNames(const grpc::ServerContext& context) {
  std::vector<std::string> names;
  const auto peer = context.auth_context();
  if (peer == nullptr) return names;
  for (const char* property : {"x509_common_name", "x509_subject_alternative_name"}) {
    for (const grpc::string_ref& name : peer->FindPropertyValues(property))
      names.emplace_back(name.data(), name.size());
  }
  return names;
}

// A caller's own id goes into the log, so only a bounded number of harmless characters is kept.
std::string RequestId(const grpc::ServerContext& context) {
  thread_local std::mt19937_64 random(std::random_device{}());
  std::string id(Header(context, "x-request-id").substr(0, kMaxIdBytes));
  std::erase_if(id, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '_'; });
  return id.empty() ? absl::StrCat(absl::Hex(random(), absl::kZeroPad16)) : id;
}

}  // namespace

void CallGuard::SetPort(int port) {
  port_ = port;
  port_.notify_all();
}

// Any user of the machine can reach a loopback port, and without an access file each would be an
// admin. So the kernel is asked who owns the other end of the connection.
absl::StatusOr<uid_t> CallGuard::OwnUserOrRoot(const std::string& peer) const {
  // The mode of a Unix socket has kept all others out.
  if (config_.listen.starts_with("unix:")) return geteuid();
  port_.wait(-1);
  std::string host = config_.listen.substr(0, config_.listen.rfind(':'));
  if (absl::EqualsIgnoreCase(host, "localhost"))
    host = peer.starts_with("ipv6:") ? "[::1]" : "127.0.0.1";
  const std::string own_address =
      absl::StrCat(host[0] == '[' ? "ipv6:" : "ipv4:", host, ":", port_.load());
  const std::optional<uid_t> user = UserOfPeer(peer, own_address);
  if (user && (*user == 0 || *user == geteuid())) return *user;
  return absl::PermissionDeniedError(absl::StrCat("without an access file ", kOwnUserOnly));
}

absl::StatusOr<Grant> CallGuard::Admit(const grpc::ServerContext& context) {
  std::optional<uid_t> user;
  if (config_.serves_own_user_only()) {
    CUBINET_ASSIGN_OR_RETURN(user, OwnUserOrRoot(context.peer()));
  }
  CUBINET_ASSIGN_OR_RETURN(Grant grant,
                           node_.access().Admit(TokenOf(context), CertificateNames(context)));
  if (user) grant.name = absl::StrCat("uid ", *user);
  return grant;
}

grpc::Status CallGuard::Pass(grpc::ServerContext& context, Role needed, const Handler& handler) {
  return Answer(context, Admit(context), [&](const Grant& grant) {
    CUBINET_RETURN_IF_ERROR(CheckRole(grant, needed));
    return handler(grant);
  });
}

grpc::Status CallGuard::PassNode(grpc::ServerContext& context, const Handler& handler) {
  // Digests are compared, so the time of this tells nothing of a token.
  const Digest shown = Digest::Of(TokenOf(context));
  for (const std::string& token : node_.cache().NodeTokens()) {
    if (Digest::Of(token) == shown) return Answer(context, Grant{.name = "a node"}, handler);
  }
  return Answer(
      context, absl::UnauthenticatedError("only a node with this fleet's bucket key may send work"),
      handler);
}

grpc::Status CallGuard::Answer(grpc::ServerContext& context, const absl::StatusOr<Grant>& grant,
                               const Handler& handler) {
  const Activity::Call call(activity_);
  const std::string id = RequestId(context);
  const LogScope scope({id, grant.ok() ? grant->name : ""});
  const absl::Status status = grant.ok() ? handler(*grant) : grant.status();

  context.AddTrailingMetadata("x-request-id", id);
  if (IsUnknownToolchain(status)) context.AddTrailingMetadata(kUnknownToolchainTrailer, "1");
  if (const auto delay = RetryAfter(status)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms", absl::StrCat(delay->count()));
    node_.compiles().Count("calls_busy");
  } else if (!status.ok() && !absl::IsNotFound(status) && !absl::IsCancelled(status)) {
    // A miss and a caller who has left are ordinary, so neither is counted or logged here.
    const bool denied = absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
    node_.compiles().Count(denied ? "calls_denied" : "calls_failed");
    spdlog::warn("a call from {} failed: {:.500}", context.peer(), status.ToString());
  }
  return ToGrpc(status);
}

}  // namespace cubinet
