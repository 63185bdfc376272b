#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/request/catalog.h"

namespace cubinet {

// Serves the statistics to Prometheus, at http://`address`/metrics, until the result is released.
// /ready says whether the server should be sent work.
absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                                   const std::function<ServerStats()>& stats,
                                                   const std::function<absl::Status()>& readiness);

}  // namespace cubinet
