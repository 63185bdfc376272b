#pragma once

#include <cstdint>
#include <string>

namespace cubinet {

// Counts a write to the client cache. After each tenth of `max_bytes`, whichever processes wrote
// it, this deletes the least recently read files, down to nine tenths.
void NoteCacheWrite(const std::string& cache_dir, uint64_t bytes, uint64_t max_bytes);

}  // namespace cubinet
