#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "cubinet/request.h"

namespace cubinet {

inline constexpr uint64_t kMaxInputBytes = uint64_t{256} << 20;
inline constexpr uint64_t kMaxRequestBytes = uint64_t{1} << 30;
inline constexpr size_t kMaxRequestFiles = 20000;
inline constexpr size_t kMaxNames = 10000;

// Checks a request and gives it the one form that all equal requests share: formats and output
// decided, headers sorted, options that equal their defaults unset. Idempotent. The rest of Cubinet
// takes only requests that have been through here.
absl::StatusOr<Request> Normalize(Request request);

// Whether the LLVM worker takes part in a normalized request.
bool UsesLlvm(const Request& request);

// For a request from a program, which may have changed a file's content and not its digest.
Request WithTrueDigests(Request request);

// The values of Options::frontend in a normalized request, beside the empty one for "auto".
inline constexpr const char* kNvccFrontEnd = "nvcc";
inline constexpr const char* kNvrtcFrontEnd = "nvrtc";

inline bool UsesNvcc(const Options& options) { return options.frontend == kNvccFrontEnd; }

// Whether a normalized request is CUDA C++ that may go through nvcc's front end.
bool MayUseNvcc(const Request& request);

}  // namespace cubinet
