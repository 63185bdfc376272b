#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

// NVRTC gives storage to every constant that a header declares: with CUB, nine tenths of a cubin.
// This removes from its PTX the variables that nothing refers to and that cannot be a user's
// __device__ or __constant__ ones, which a host program may look up by name. `keep` is spared.
std::string DropUnusedGlobals(absl::string_view ptx, const std::vector<std::string>& keep);

}  // namespace cubinet
