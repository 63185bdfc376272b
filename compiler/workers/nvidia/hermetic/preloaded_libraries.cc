// Embeds the two shared libraries that are preloaded into NVIDIA's programs. programs.cc hands them
// over as files in memory, so they need not be installed, found, or made visible in the sandbox,
// and they always match the worker. CMakeLists.txt defines the two paths.

#include "compiler/workers/nvidia/hermetic/file_table.h"
#include "compiler/workers/nvidia/hermetic/fixed_heap.h"

asm(".pushsection .rodata\n"
    "kFixedHeapStart: .incbin \"" CUBINET_FIXED_HEAP_FILE
    "\"\n"
    "kFixedHeapEnd:\n"
    "kFileShimStart: .incbin \"" CUBINET_FILE_SHIM_FILE
    "\"\n"
    "kFileShimEnd:\n"
    ".popsection");

extern "C" __attribute__((visibility("hidden"))) const char kFixedHeapStart[], kFixedHeapEnd[],
    kFileShimStart[], kFileShimEnd[];

namespace cubinet {

std::string_view FixedHeapLibrary() { return {kFixedHeapStart, kFixedHeapEnd}; }
std::string_view FileShimLibrary() { return {kFileShimStart, kFileShimEnd}; }

}  // namespace cubinet
