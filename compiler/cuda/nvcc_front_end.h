#pragma once

// The two programs that nvcc would run for device code: the host's preprocessor, and cicc.
// tests/e2e/test_nvcc_front_end.py compares their results with nvcc's own.

#include <array>
#include <cstdint>

#include "compiler/cuda/front_end.h"

namespace cubinet {

// See nvrtc_dialect.h.
enum class Dialect : uint8_t { kNvccs, kNvrtcs };

// The numbers of "calling a __host__ function from a __host__ __device__ function", plain and for
// constexpr functions.
inline constexpr std::array kHostCallWarnings = {20011, 20013, 20015};

// Leaves the result's `front_end` empty.
absl::StatusOr<CudaCode> CompileWithNvcc(const Request& given, const File& source,
                                         const Target& target, StageLog& log,
                                         Dialect dialect = Dialect::kNvccs);

}  // namespace cubinet
