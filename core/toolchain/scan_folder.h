#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

// Finds and hashes a toolchain's files in a CUDA toolkit or among NVIDIA's wheels (site-packages,
// its `nvidia` folder, or `nvidia/cu13`). Rejects, naming the file, an install that is incomplete,
// has parts of different releases, or differs from what pip recorded. Leaves the name empty. A file
// is taken as a ptxas alone, such as Triton brings.
absl::StatusOr<Toolchain::Description> DiscoverToolchain(const std::string& folder);

// By its name. DiscoverToolchain takes such a file too.
bool IsNvrtcLibrary(const std::string& path);

}  // namespace cubinet
