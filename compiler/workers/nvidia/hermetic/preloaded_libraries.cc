// Embeds the shared libraries that are preloaded into NVIDIA's programs. programs.cc hands them
// over as files in memory, so they need not be installed, found, or made visible in the sandbox,
// and they always match the worker. CMakeLists.txt defines their paths.

#include "compiler/workers/nvidia/hermetic/file_table.h"
#include "compiler/workers/nvidia/hermetic/fixed_heap.h"

asm(".pushsection .rodata\n"
    "kFixedHeapStart: .incbin \"" CUBINET_FIXED_HEAP_FILE
    "\"\n"
    "kFixedHeapEnd:\n"
    "kFileShimStart: .incbin \"" CUBINET_FILE_SHIM_FILE
    "\"\n"
    "kFileShimEnd:\n"
    "kStepShimStart: .incbin \"" CUBINET_STEP_SHIM_FILE
    "\"\n"
    "kStepShimEnd:\n"
    ".popsection");

extern "C" __attribute__((visibility("hidden"))) const char kFixedHeapStart[], kFixedHeapEnd[],
    kFileShimStart[], kFileShimEnd[], kStepShimStart[], kStepShimEnd[];

namespace cubinet {

std::string_view FixedHeapLibrary() { return {kFixedHeapStart, kFixedHeapEnd}; }
std::string_view FileShimLibrary() { return {kFileShimStart, kFileShimEnd}; }
std::string_view StepShimLibrary() { return {kStepShimStart, kStepShimEnd}; }

}  // namespace cubinet
