#pragma once

// The two programs that nvcc would run for device code: the host's preprocessor, and cicc.
// tests/e2e/test_nvcc_front_end.py compares their results with nvcc's own.

#include <cstdint>

#include "compiler/cuda/front_end.h"

namespace cubinet {

enum class Dialect : uint8_t {
  kNvccs,
  // The same, but it refuses device code that calls a host function through a __host__ __device__
  // one. nvcc leaves out the code around such a call, with a warning or, inside libcu++, without.
  kNvccsWithoutHostCalls,
  // See nvrtc_dialect.h. It refuses such a call too.
  kNvrtcs,
};

// Leaves the result's `front_end` empty.
absl::StatusOr<CudaCode> CompileWithNvcc(const Request& given, const File& source,
                                         const Target& target, StageRunner& runner,
                                         Dialect dialect = Dialect::kNvccs);

}  // namespace cubinet
