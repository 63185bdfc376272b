#pragma once

// Small questions about operations, types and symbols that several passes ask.

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Operation.h>

#include <cstdint>
#include <optional>

namespace cubinet {

// The bytes that every target can load or store at once. Some can move twice that.
inline constexpr uint64_t kWideBytes = 16;
inline constexpr unsigned kWarpSize = 32;

// Whether `op` has one of these names, such as "scf.if". False if it is null.
bool IsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> names);
// The value of an integer attribute, or `otherwise` if `attribute` is null or of another kind.
uint64_t NumberIn(mlir::Attribute attribute, uint64_t otherwise);
// Sets the attribute, unless it is at least `number` already.
void RaiseNumber(mlir::Operation* op, llvm::StringRef name, uint64_t number);

bool IsKernel(mlir::Operation* op);
// Whether it runs at most one of its regions, once.
bool IsBranch(mlir::Operation* op);
// Whether it does arithmetic or converts, and does not just move its values.
bool Computes(mlir::Operation* op);
// Whether it is a function or a global that something else defines.
bool IsDeclaration(mlir::Operation* op);
// Whether it is a memref of shared memory, which MLIR calls workgroup memory.
bool IsShared(mlir::Type type);
bool IsSharedAllocation(mlir::Operation* op);
// Whether it is a global of shared memory with no elements, which stands for the dynamic part.
bool IsDynamicShared(mlir::Operation* global);
// Whether it is a float, or a vector of floats, of under 16 bits.
bool IsNarrowFloat(mlir::Type type);

// The width of `index` in the data layout that holds at `place`.
unsigned IndexBits(mlir::Operation* place);
// The size of a type as an element of a memref. Unset if only its lowering knows that.
std::optional<uint64_t> BytesOf(mlir::Type element, mlir::Operation* place);
// The size of a whole buffer. `sizes` are those that its type leaves dynamic. Unset unless they are
// all constants.
std::optional<uint64_t> BytesOf(mlir::MemRefType type, mlir::ValueRange sizes,
                                mlir::Operation* place);
// Whether a memref gives it more bits than a vector does.
bool IsPadded(mlir::Type element, mlir::Operation* place);

// The symbols of its name in the other gpu.modules, which are linked with it.
llvm::SmallVector<mlir::Operation*> NamesakesOf(mlir::Operation* symbol);
// All calls of a function. Unset if there may be others, because its address is taken or another
// gpu.module declares it.
std::optional<llvm::SmallVector<mlir::Operation*>> CallsOf(mlir::Operation* function);
// The function itself, and all that it may call.
llvm::SetVector<mlir::Operation*> Reachable(mlir::Operation* function);

}  // namespace cubinet
