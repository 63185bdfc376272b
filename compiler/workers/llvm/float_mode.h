#pragma once

#include "compiler/job/code_settings.h"

namespace llvm {
class Module;
}

namespace cubinet {

// Says of every operation whether a multiply and an add may become one.
void AllowFusing(llvm::Module& module, bool allowed);

// After libdevice is linked: applies the precision options to the code and to libdevice's switches.
void ApplyFloatMode(llvm::Module& module, const CodeSettings& settings);

// Sets one of LLVM's global options, which a process that runs one job may do.
void SetLlvmOption(const char* name, const char* value);

}  // namespace cubinet
