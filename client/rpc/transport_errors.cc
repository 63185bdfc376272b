#include "client/rpc/transport_errors.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/access/own_user_only.h"

namespace cubinet {
namespace {

std::string HintOn(const absl::Status& status, const ClientSettings& settings) {
  const auto says = [&](const char* words) { return absl::StrContains(status.message(), words); };
  if (settings.server.starts_with("unix:"))
    return says("Permission denied") ? absl::StrCat("\nBy default ", kOwnUserOnly) : "";
  if (says("handshake") || says("peer certificate"))
    return "\nDoes it speak TLS, with a certificate for that name that the system or "
           "CUBINET_TLS_CA trusts?";
  if (settings.server.empty() || !FailedToConnect(status) || says("refused") ||
      says("No such file"))
    return "";
  if (!absl::StartsWithIgnoreCase(settings.server, "https://")) return "\nDoes it need https://?";
  return settings.tls_cert.empty() ? "\nDoes it need CUBINET_TLS_CERT and CUBINET_TLS_KEY?"
                                   : "\nDoes it trust the signer of CUBINET_TLS_CERT?";
}

// gRPC knows a Unix socket only by the descriptor of its folder, which tells a user nothing.
std::string WithoutSocketName(absl::string_view message) {
  const size_t start = message.find("unix:/proc/");
  const size_t end = message.find(": ", start);
  if (end == absl::string_view::npos) return std::string(message);
  return absl::StrCat(message.substr(0, start), message.substr(end + 2));
}

}  // namespace

// A server that is shut down cancels its calls, and a proxy resets those of a node that dies.
bool IsBroken(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         ((absl::IsInternal(status) || absl::IsUnknown(status)) &&
          (absl::StrContains(status.message(), "RST_STREAM") ||
           absl::StrContains(status.message(), "Stream removed")));
}

bool WasShed(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "RST_STREAM");
}

bool FailedToConnect(const absl::Status& status) {
  return absl::StrContains(status.message(), "failed to connect");
}

std::string DescribeOutage(const absl::Status& status, const ClientSettings& settings) {
  return WithoutSocketName(status.message()) + HintOn(status, settings);
}

}  // namespace cubinet
