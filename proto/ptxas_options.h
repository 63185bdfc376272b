#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// Checks tuning options against the allow-list and returns them in one spelling and order, less
// those that say what ptxas does anyway. An entry may be a list with commas, as nvcc takes them.
absl::StatusOr<std::vector<std::string>> NormalizePtxasOptions(
    const std::vector<std::string>& options);

}  // namespace cubinet
