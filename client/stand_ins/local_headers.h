#pragma once

// Whether the nvcc on this machine would read the headers that the service reads.

#include <string>

#include "client/session/session.h"

namespace cubinet {

// Where the nvcc at that path has CUDA's headers for `host`.
std::string CudaHeadersOf(const std::string& nvcc, const std::string& host);

// A rejection that names a header which differs between `folder` and the toolchain with that
// kHeaderList. One that only one side has is no difference.
absl::Status CheckSameHeaders(Session& session, const Digest& list, const std::string& folder);

// A header that the service found nowhere, and the nvcc at that path would find. Empty for none.
std::string HeaderOnlyHere(const Result& result, const std::string& nvcc, const std::string& host);

}  // namespace cubinet
