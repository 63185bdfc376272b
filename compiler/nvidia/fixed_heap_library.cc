#include "compiler/nvidia/fixed_heap.h"

asm(".pushsection .rodata\n"
    "kFixedHeapStart: .incbin \"" CUBINET_FIXED_HEAP_FILE
    "\"\n"
    "kFixedHeapEnd:\n"
    ".popsection");

extern "C" __attribute__((visibility("hidden"))) const char kFixedHeapStart[], kFixedHeapEnd[];

namespace cubinet {

std::string_view FixedHeapLibrary() { return {kFixedHeapStart, kFixedHeapEnd}; }

}  // namespace cubinet
