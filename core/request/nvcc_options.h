#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// An empty folder that the preprocessor searches last. What is absent there was found nowhere.
inline constexpr const char* kLastSearchedFolder = "@last";

inline constexpr const char* kRelaxedConstexpr = "--expt-relaxed-constexpr";
inline constexpr const char* kExtendedLambda = "--extended-lambda";
// C++17 by name, which unlike the default has no GNU extensions.
inline constexpr const char* kStrictStandard = "--std=c++17";
inline constexpr const char* kSharedTemplateStubs = "--static-global-template-stub=false";
// Starts an option of the host compiler, whose preprocessor is all that runs.
inline constexpr absl::string_view kHostOption = "-Xcompiler=";

// Checks the options of the nvcc front end against the allow-list, and returns them in one
// spelling. The host compiler's keep their order.
absl::StatusOr<std::vector<std::string>> NormalizeNvccOptions(
    const std::vector<std::string>& options);

}  // namespace cubinet
