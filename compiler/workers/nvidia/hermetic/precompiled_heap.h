#pragma once

// NVRTC maps a precompiled header into its heap in thousands of pieces, and then writes to a third
// of their pages. Those faults take longer than copying all of it into huge pages does. So where
// the system has huge pages, the worker's own mmap() does that, and the heap holds the same bytes.

#include <cstddef>

namespace cubinet {

// Address space, most of it never touched. The default of 256 MiB is too small for CuTe.
inline constexpr size_t kPrecompiledHeapBytes = size_t{1536} << 20;

// Called once, before the sandbox hides whether there are huge pages.
void PreparePrecompiledHeap();

}  // namespace cubinet
