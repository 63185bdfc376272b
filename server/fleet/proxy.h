#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/fleet/conversation.h"

namespace cubinet {

// The fleet's proxy, as a node reaches the others through it. A call without a route goes to any
// node, perhaps to this one. Thread-safe.
class Proxy {
 public:
  // `address` is https://HOST:PORT or http://HOST:PORT. `authorities_path` may be empty.
  static absl::StatusOr<std::unique_ptr<Proxy>> Open(const std::string& address,
                                                     const std::string& authorities_path,
                                                     const std::string& token);
  ~Proxy();

  // One call of TakeWork. Reads and writes fail once `cancelled`, or when the other node has been
  // silent for too long. The call ends with the last copy of the result.
  Conversation Call(std::function<bool()> cancelled);

  const std::string& address() const { return address_; }

 private:
  class Stream;
  struct Channel;

  Proxy(std::string address, std::unique_ptr<Channel> channel);

  const std::string address_;
  const std::unique_ptr<Channel> channel_;
};

}  // namespace cubinet
