#pragma once

#include "compiler/llvm/settings.h"

namespace llvm {
class Module;
}

namespace cubinet {

// Before libdevice is linked: turns math intrinsics that NVPTX has no instruction for into calls of
// libdevice, and with fast math picks its fast functions, as nvcc does.
void CallLibdevice(llvm::Module& module, const CodeSettings& settings);

// After it is linked: applies the precision options to the code and to libdevice's switches.
void ApplyFloatMode(llvm::Module& module, const CodeSettings& settings);

// Sets one of LLVM's global options, which a process that runs one job may do.
void SetLlvmOption(const char* name, const char* value);

}  // namespace cubinet
