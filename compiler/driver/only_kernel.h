#pragma once

// For requests with Options::only_kernel.

#include <optional>
#include <string>

#include "compiler/cuda/front_end.h"

namespace cubinet {

// The symbol of the one kernel in `ptx` that has this name or symbol. Spaces do not count.
std::optional<std::string> KernelCalled(absl::string_view name, absl::string_view ptx);

// As CompileCuda(). A source that has the named kernel anyway is compiled as it stands, so that the
// requests for its other kernels find that job done.
//
// Instances that only a name asks for are never compiled together. cicc passes the constants of a
// helper's callers into it before it inlines it, so each would change the others' instructions.
absl::StatusOr<CudaCode> CompileCudaForOneKernel(const Request& request, const File& source,
                                                 const Target& target, const FrontEndChoice& first,
                                                 StageRunner& runner);

}  // namespace cubinet
