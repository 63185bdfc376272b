#pragma once

#include <string>

#include "core/access/pem.h"
#include "core/base/unix_socket.h"
#include "cubinet/client.h"

namespace cubinet {

// Where a server is, and what a client shows it.
struct ServerAddress {
  // `settings` names a server. InvalidArgument if they are wrong, or would send a token across a
  // network in the clear.
  static absl::StatusOr<ServerAddress> Of(const ClientSettings& settings);

  SocketAddress socket;
  std::string token;
  bool tls = false;
  TlsFiles files;
};

}  // namespace cubinet
