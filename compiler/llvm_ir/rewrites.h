#pragma once

// What the LLVM stage rewrites because NVPTX would refuse it or get it wrong, in the order in which
// codegen.cc runs them. What one cannot rewrite it leaves, for refusals.h to name.

#include <string>
#include <vector>

#include "compiler/job/code_settings.h"

namespace llvm {
class Module;
}

namespace cubinet {

// Defines the intrinsics that only libNVVM has, in terms of LLVM's.
void DefineLibnvvmIntrinsics(llvm::Module& module);

// Turns constrained operations into plain ones, and carries out a truncation's rounding mode.
void LowerRoundingModes(llvm::Module& module);

// Turns frem, and the math intrinsics that NVPTX has no exact instruction for, into calls of
// libdevice. With fast math it picks libdevice's fast functions, as nvcc does.
void CallLibdevice(llvm::Module& module, const CodeSettings& settings);

// Expands the conversions between integers and floats that NVPTX lacks or rounds twice.
void ExpandConversions(llvm::Module& module, const CodeSettings& settings);

// Expands fixed-point arithmetic, and the types of clmul and canonicalize that NVPTX lacks. It
// comes after the optimiser, which could put a vector or a narrow float back.
void ExpandIncompleteIntrinsics(llvm::Module& module);

// NVPTX converts a float to an i1 by comparing it with zero, which gives the opposite, and makes a
// positive bfloat of a signed i1. This too comes after the optimiser, which forms such conversions.
void ExpandOneBitConversions(llvm::Module& module);

// Widens kernels' parameters and variables such as an i24 to the next size that PTX has.
void WidenOddIntegers(llvm::Module& module);

struct Renaming {
  std::string from;
  std::string to;
};

// Renames what PTX cannot spell, and gives the kernels among that.
std::vector<Renaming> SpellNamesForPtx(llvm::Module& module);
// Tells the user of one.
std::string NoteOn(const Renaming& kernel);

}  // namespace cubinet
