#pragma once

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"

namespace cubinet {

// Small enough that a slow download can be told from one that has stalled.
inline constexpr size_t kChunkBytes = size_t{64} << 10;

// gRPC and Abseil number their codes alike. A status travels in a header, which holds a few KiB.
inline grpc::Status ToGrpc(const absl::Status& status) {
  constexpr size_t kMaxMessageBytes = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxMessageBytes))};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace cubinet
