#pragma once

// A malloc that gives the same addresses in every run.
//
// ptxas 12.9 and 13.0 choose registers by the addresses of their own objects, so with a randomised
// heap one input gives several outputs. Turning the randomisation off would do too, but containers
// forbid that.
//
// It is built twice: into the worker, for the ptxas inside nvJitLink, and as a library that is
// preloaded into the ptxas program.

#include <string_view>

namespace cubinet {

// Makes malloc, calloc and realloc use the fixed heap from now on in this process. Earlier blocks
// stay valid, and may still be resized and freed. The preloaded library needs no such call.
void UseFixedHeap();

// The bytes of the shared library to preload.
std::string_view FixedHeapLibrary();

}  // namespace cubinet
