#pragma once

// What gRPC's own errors mean. Its status codes are too coarse, and it tells the rest only in
// words. This is the one place that knows those words.

#include <string>

#include "absl/status/status.h"
#include "cubinet/client.h"

namespace cubinet {

// The connection or the call broke, so another attempt may work.
bool IsBroken(const absl::Status& status);
// gRPC reset the call because the server's buffers were full. It names no time to return.
bool WasShed(const absl::Status& status);
bool FailedToConnect(const absl::Status& status);

// Why the server could not be reached, for a user, with a hint at the setting that may be wrong.
std::string DescribeOutage(const absl::Status& status, const ClientSettings& settings);

}  // namespace cubinet
