#include "client/rpc/server_address.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxTokenBytes = 4096;

absl::StatusOr<std::string> TokenOf(const ClientSettings& settings) {
  std::string token = settings.token;
  if (token.empty() && !settings.token_file.empty()) {
    CUBINET_ASSIGN_OR_RETURN(token, ReadUserText(settings.token_file, kMaxTokenBytes));
  }
  absl::StripAsciiWhitespace(&token);
  // gRPC aborts on other bytes.
  if (token.size() > kMaxTokenBytes || !std::ranges::all_of(token, absl::ascii_isgraph))
    return Rejected("a token is one word of ASCII, as `cubinet token` prints it");
  return token;
}

bool ConsumeScheme(absl::string_view scheme, absl::string_view& address) {
  if (!absl::StartsWithIgnoreCase(address, scheme)) return false;
  address = absl::StripSuffix(address.substr(scheme.size()), "/");
  return true;
}

}  // namespace

absl::StatusOr<ServerAddress> ServerAddress::Of(const ClientSettings& settings) {
  ServerAddress address;
  absl::string_view rest = settings.server;
  address.tls = ConsumeScheme("https://", rest);
  const bool plain_by_choice = !address.tls && ConsumeScheme("http://", rest);
  const bool has_port =
      rest.find_last_of(":]") != absl::string_view::npos && !absl::EndsWith(rest, "]");
  if (absl::StrContains(rest, "://") && !absl::StartsWith(rest, "unix:"))
    return Rejected("'", settings.server,
                    "' is no server address: write HOST:PORT, https://HOST:PORT or unix:PATH");
  CUBINET_ASSIGN_OR_RETURN(address.socket, SocketAddress::Open(absl::StrCat(
                                               rest, address.tls && !has_port ? ":443" : "")));
  CUBINET_ASSIGN_OR_RETURN(address.token, TokenOf(settings));
  if (!address.tls) {
    if (address.token.empty() || plain_by_choice || IsLocalAddress(rest)) return address;
    return Rejected("the token would cross the network in the clear; write https://", rest,
                    ", or http://", rest, " to allow that");
  }
  if (settings.tls_cert.empty() != settings.tls_key.empty())
    return Rejected("CUBINET_TLS_CERT and CUBINET_TLS_KEY go together");
  CUBINET_ASSIGN_OR_RETURN(address.files,
                           TlsFiles::Read(settings.tls_ca, settings.tls_cert, settings.tls_key));
  return address;
}

}  // namespace cubinet
