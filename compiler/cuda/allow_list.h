#pragma once

// Where NVRTC is known to give what nvcc gives.
//
// The two share a parser and an optimiser, but not their headers, their predefined macros, or the
// width of a shared-memory address. So the list holds the core language, a source's own headers,
// and the names in allowed_names.txt. Any other name that means something to either compiler before
// it has read the source is outside it: those with a reserved spelling, and those in
// system_names.txt. tests/e2e/test_allow_list.py holds both files against the real compilers.

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"

namespace cubinet {

// The first thing in a normalized CUDA C++ request that is not on the list, e.g. "k.cu:3 uses
// __shared__"; nothing if all is.
absl::StatusOr<std::optional<std::string>> FindOutsideAllowList(const Request& request,
                                                                const JobContext& context);

// For a request that nvcc refuses: false if NVRTC, with substitutes for the host's headers, might
// take it and silently give it another meaning than the host's compiler does.
absl::StatusOr<bool> SuitsSubstituteHeaders(const Request& request, const JobContext& context);

}  // namespace cubinet
