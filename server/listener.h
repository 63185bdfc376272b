#pragma once

#include <memory>

#include "core/base/unix_socket.h"
#include "server/config.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace cubinet {

// Serves `service` under the configured TLS and limits.
absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(const ServerConfig& config,
                                                     const SocketAddress& address,
                                                     grpc::Service& service, int& port);

}  // namespace cubinet
