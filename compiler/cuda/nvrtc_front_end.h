#pragma once

#include <cstdint>

#include "compiler/cuda/front_end.h"

namespace cubinet {

// NVRTC has none of the host's headers. The substitutes give their device-side parts.
enum class StandardHeaders : uint8_t { kNone, kSubstitutes };

// Leaves the result's `front_end` empty.
absl::StatusOr<CudaCode> CompileWithNvrtc(
    const Request& request, const File& source, const Target& target, StageRunner& runner,
    StandardHeaders standard_headers = StandardHeaders::kNone);

}  // namespace cubinet
