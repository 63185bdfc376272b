#pragma once

#include "compiler/job/code_settings.h"

namespace mlir {
class ModuleOp;
}  // namespace mlir

// Our own passes, in the order in which pipeline.cc runs them. One that returns false has emitted a
// located error. A "stock" pass or lowering is one that comes with MLIR.
namespace cubinet {

using OwnPass = bool(mlir::ModuleOp module, const CodeSettings& settings);

// Sets kDynamicSharedAttribute and kOpenEndedAttribute on kernels, from a launch's constant size
// and from views of the memory. It needs the host code that the next pass drops.
OwnPass InferDynamicShared;
// Leaves only gpu.modules, with distinct names for all that they define.
OwnPass KeepDeviceModules;
// Turns "cubinet.trace.*" into calls that record them, or removes them.
OwnPass LowerTrace;
// Refuses unknown operations, and those that the target lacks.
OwnPass CheckLegality;
// Refuses launch bounds and alignments whose numbers are impossible.
OwnPass CheckAttributes;
// Passes tensor maps by value, and refuses memrefs that cannot be bare pointers, if asked for.
OwnPass PrepareParameters;
// Turns conversions to and from floats of under 16 bits into instructions or integer code.
OwnPass LowerNarrowFloats;
// Makes a memref.assume_alignment hold for all later uses of its memref.
OwnPass SpreadAssumptions;
// Moves an election's marking from an affine operation, whose lowering would drop it, to an scf.if.
OwnPass KeepElections;
// Aligns buffers for the instructions that use them, and refuses operands that are misaligned all
// the same.
OwnPass AlignOperands;
// Puts a barrier between two runs of a workgroup allocation, which get the same memory.
OwnPass GuardSharedReuse;
// Turns workgroup allocations into views of the dynamic shared memory.
OwnPass PlanShared;
// Has one elected thread of each warp run the operations that are marked with kElectAttribute.
OwnPass ElectThreads;
// Leaves gpu.subgroup_reduce only where all 32 lanes run it, and reduces over fewer elsewhere.
OwnPass MaskWarpReductions;
// Applies gpu.subgroup_mma_elementwise to each register of its fragments.
OwnPass LowerMatrixElementwise;
// Lowers the operations of arith and math that the stock lowering lacks or gets wrong.
OwnPass LowerMath;
// Rewrites vector operations, copies and whole warps' reductions into those that convert to LLVM
// one to one.
OwnPass LowerVectors;
// Splits vector accesses to elements that a memref pads and a vector packs, such as i1 and i24.
OwnPass SplitPaddedAccesses;
// Hoists small private buffers and unrolls the loops that index them, so they become registers.
OwnPass UnrollPrivateBuffers;
// States on each load and store the alignment that can be proved, and remarks on splits.
OwnPass AlignAccesses;
// Marks the functions that do not ask for the C wrapper that the stock lowering gives them all.
OwnPass NotePlainFunctions;
// Removes the C wrappers of the functions that NotePlainFunctions has marked.
OwnPass DropCWrappers;
// Gives lowered kernels the parameters that PrepareParameters has noted.
OwnPass RestoreParameters;
// Declares the dynamic shared memory, and refuses what is left outside the LLVM dialects.
OwnPass FinishLowering;

}  // namespace cubinet
