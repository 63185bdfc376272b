#pragma once

// What no NVIDIA GPU can run, in plain words and at its line. Left to LLVM, it ends in a dump of
// the selection graph, a crash, or PTX that does not parse.

#include <string>
#include <vector>

#include "cubinet/request.h"

namespace llvm {
class Function;
class Module;
class StringRef;
}  // namespace llvm

namespace cubinet {

struct Refusal {
  std::string message;
  // These find the place in the source, and either may be empty: the function's name, and what the
  // instruction does, which is the callee's name for a call.
  std::string function;
  std::string operation;
};

// Calls whose types do not fit the function of libdevice that has been linked for them.
std::vector<Refusal> FindMistypedCalls(const llvm::Module& module);

// For an optimised module, since code for other targets may be guarded by __nvvm_reflect.
std::vector<Refusal> FindUnsupported(const llvm::Module& module, const Target& target);

// Puts the reason with which the back end gave up into words. `function` may be null.
Refusal ExplainFatalError(llvm::StringRef reason, const llvm::Function* function,
                          const Target& target);

// A line "FILE:LINE:COLUMN: error: ..." for each. This parses the input again.
std::string Report(const std::vector<Refusal>& refusals, const File& input);

}  // namespace cubinet
