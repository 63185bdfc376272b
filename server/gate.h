#pragma once

#include <functional>

#include "server/activity.h"
#include "server/node.h"

namespace grpc {
class ServerContext;
class Status;
}  // namespace grpc

namespace cubinet {

// What every call goes through: its caller is identified and checked, it gets a request id, and its
// failure is logged. Thread-safe.
class Gate {
 public:
  explicit Gate(Node& node) : node_(node) {}

  grpc::Status Pass(grpc::ServerContext& context, Role needed,
                    const std::function<absl::Status(const Grant&)>& handler);

  const Activity& activity() const { return activity_; }

 private:
  Node& node_;
  Activity activity_;
};

}  // namespace cubinet
