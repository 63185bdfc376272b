#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// Checks tuning options against the allow-list and returns them in one spelling and order, less
// those that say what ptxas does anyway. An entry may be a list with commas, as nvcc takes them.
// ptxas records what it was told, so with `as_given` nothing is dropped or moved, and the list also
// has the options that are otherwise fields of their own.
absl::StatusOr<std::vector<std::string>> NormalizePtxasOptions(
    const std::vector<std::string>& options, bool as_given = false);

// Whether that allowed option, by either of its names, has a value.
bool PtxasOptionTakesValue(absl::string_view name);
// With `as_given`, others pass too.
bool IsKnownPtxasOption(absl::string_view option);

}  // namespace cubinet
