#pragma once

// Makes NVRTC load a precompiled header faster. It changes nothing in the output.
//
// NVRTC maps a precompiled header into its heap in thousands of pieces, and then writes to a third
// of their pages. Those faults take longer than copying all of it into huge pages does. So where
// the system has huge pages, the worker's own mmap() copies, and the heap holds the same bytes.

#include <cstddef>

namespace cubinet {

// The size that the worker asks NVRTC to give that heap, since the default of 256 MiB is too small
// for CuTe. It is address space, and most of it is never touched.
inline constexpr size_t kPrecompiledHeapBytes = size_t{1536} << 20;

// Finds out whether the system has huge pages. Call it once, before the sandbox hides that.
void PreparePrecompiledHeap();

}  // namespace cubinet
