#pragma once

#include "absl/status/status.h"
#include "server/config.h"

namespace cubinet {

// Runs the server until SIGTERM, SIGINT or the idle limit. Call before starting any thread.
absl::Status Serve(const ServerConfig& config);

}  // namespace cubinet
