#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/request/catalog.h"

namespace cubinet {

// Serves the statistics to Prometheus, at http://`address`/metrics, until the result is released.
absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                                   std::function<ServerStats()> stats);

}  // namespace cubinet
