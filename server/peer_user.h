#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace cubinet {

// The user who has the other end of a TCP connection over loopback. Both are as gRPC names a peer:
// "ipv4:127.0.0.1:PORT" or "ipv6:[::1]:PORT". Nothing if that end is closed, or on another machine.
std::optional<uid_t> UserOfPeer(const std::string& peer, const std::string& server);

}  // namespace cubinet
