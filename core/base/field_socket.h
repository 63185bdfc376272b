#pragma once

// Lists of fields over a stream socket. A message is one field, which holds the joined list.

#include <sys/socket.h>

#include <cerrno>

#include "core/base/fields.h"

namespace cubinet {

inline bool SendFields(int socket, const Fields& fields) {
  const std::string message = JoinFields({JoinFields(fields)});
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

// Nothing once the other side has gone.
inline std::optional<Fields> ReceiveFields(int socket) {
  const auto fill = [&](char* next, size_t size) {
    for (const char* end = next + size; next < end;) {
      const ssize_t received = recv(socket, next, end - next, 0);
      if (received == 0 || (received < 0 && errno != EINTR)) return false;
      if (received > 0) next += received;
    }
    return true;
  };
  constexpr uint64_t kMaxBytes = uint64_t{4} << 30;
  uint64_t size = 0;
  if (!fill(reinterpret_cast<char*>(&size), sizeof size) || size > kMaxBytes) return std::nullopt;
  std::string message(size, '\0');
  return fill(message.data(), size) ? SplitFields(message) : std::nullopt;
}

}  // namespace cubinet
