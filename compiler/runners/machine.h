#pragma once

// How much of this machine the process may use, within its container's limits.

#include <cstdint>
#include <string>

namespace cubinet {

// `root` has the folders proc and sys.
uint32_t UsableCores(const std::string& root = "/");
uint64_t UsableMemory(const std::string& root = "/");

// For all compilers together.
inline uint64_t DefaultMemoryBudget() { return UsableMemory() / 4 * 3; }

}  // namespace cubinet
