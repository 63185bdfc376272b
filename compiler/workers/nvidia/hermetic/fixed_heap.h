#pragma once

// ptxas 12.9 and 13.0 choose registers by the addresses of their own objects, so with a randomised
// heap one input gives several outputs. This malloc gives the same addresses in every run. Turning
// the randomisation off would do too, but containers forbid that.
//
// It is linked into the worker, for the ptxas inside nvJitLink, and is also a library to preload.

#include <string_view>

namespace cubinet {

// From now on in this process. The preloaded library needs no call.
void UseFixedHeap();

// The bytes of that library.
std::string_view FixedHeapLibrary();

}  // namespace cubinet
