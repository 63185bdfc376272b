#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/base/fd.h"

namespace cubinet {

// A gRPC address, made usable where it names a Unix socket: the kernel limits such a path to 107
// bytes and gRPC reads it as a URI, so the socket is reached through its open folder.
class SocketAddress {
 public:
  // `address` is HOST:PORT or unix:PATH.
  static absl::StatusOr<SocketAddress> Open(const std::string& address);

  // Valid in this process while this object lives.
  const std::string& for_grpc() const { return for_grpc_; }

  // The socket's path as given; empty for HOST:PORT.
  const std::string& path() const { return path_; }

  // The process that listens on this Unix socket: 0 if none does, -1 if it has no number here.
  int ListeningProcess() const;

 private:
  Fd folder_;
  std::string path_;
  std::string for_grpc_;
};

// Whether HOST:PORT or unix:PATH is certain to be out of reach of other machines.
bool IsLocalAddress(absl::string_view address);

}  // namespace cubinet
