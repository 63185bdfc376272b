#pragma once

#include <atomic>

#include "server/call.h"
#include "server/node.h"
#include "server/read_turns.h"

namespace cubinet {

inline constexpr const char* kHealthCheckMethod = "/grpc.health.v1.Health/Check";
inline constexpr const char* kHealthWatchMethod = "/grpc.health.v1.Health/Watch";

// gRPC's standard health service, which needs no token. gRPC's own handler would buffer any number
// of large messages from anybody. Thread-safe.
class Health {
 public:
  // `node` must outlive this.
  explicit Health(Node& node) : node_(node) {}

  absl::Status Check(Call& call) { return Serve(call, /*watches=*/false); }
  // Answers again at each change, until the caller leaves.
  absl::Status Watch(Call& call) { return Serve(call, /*watches=*/true); }

 private:
  absl::Status Serve(Call& call, bool watches);

  Node& node_;
  std::atomic<int> calls_ = 0;
  ReadTurns turns_;
};

}  // namespace cubinet
