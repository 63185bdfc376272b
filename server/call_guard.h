#pragma once

#include <atomic>
#include <functional>

#include "server/activity.h"
#include "server/node.h"

namespace grpc {
class ServerContext;
class Status;
}  // namespace grpc

namespace cubinet {

// What every call goes through before its message is read: its caller is identified and checked, it
// gets a request id, and its failure is logged. Thread-safe.
class CallGuard {
 public:
  // Both must outlive this.
  CallGuard(Node& node, const ServerConfig& config) : node_(node), config_(config) {}

  // The port is known only once the server listens. A call that needs it before then waits.
  void SetPort(int port);

  using Handler = std::function<absl::Status(const Grant&)>;

  // Runs `handler` if the caller is admitted and has the role `needed`.
  grpc::Status Pass(grpc::ServerContext& context, Role needed, const Handler& handler);
  // Runs `handler` if the caller is a node of this fleet. No role, not even admin, will do.
  grpc::Status PassNode(grpc::ServerContext& context, const Handler& handler);

  const Activity& activity() const { return activity_; }

 private:
  // Runs `handler` if there is a grant.
  grpc::Status Answer(grpc::ServerContext& context, const absl::StatusOr<Grant>& grant,
                      const Handler& handler);
  absl::StatusOr<Grant> Admit(const grpc::ServerContext& context);
  absl::StatusOr<uid_t> OwnUserOrRoot(const std::string& peer) const;

  Node& node_;
  const ServerConfig& config_;
  std::atomic<int> port_ = -1;
  Activity activity_;
};

}  // namespace cubinet
