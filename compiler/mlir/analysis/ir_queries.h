#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Operation.h>

#include <cstdint>
#include <optional>

// What several passes need to know about values and memory.
namespace cubinet {

// What every target can move at once. Some can move twice that.
inline constexpr uint64_t kWideBytes = 16;
inline constexpr unsigned kWarpSize = 32;

// A number that is `remainder` plus some multiple of `modulus`, which is a power of two.
struct Congruence {
  static constexpr uint64_t kMaxModulus = uint64_t{1} << 20;

  static Congruence Exactly(int64_t value) {
    return {kMaxModulus, static_cast<uint64_t>(value) % kMaxModulus};
  }
  // The largest power of two that surely divides it.
  uint64_t Alignment() const { return remainder == 0 ? modulus : remainder & -remainder; }

  uint64_t modulus = 1;
  uint64_t remainder = 0;
};

// Remembers its answers, so it must not outlive a change of alignments.
class AlignmentAnalysis {
 public:
  // Of an integer, an LLVM pointer, or the address of a memref's first element.
  Congruence Of(mlir::Value value);
  // Of the distance in bytes from that element to another.
  Congruence OfOffset(mlir::Value memref, llvm::ArrayRef<mlir::OpFoldResult> indices);

 private:
  Congruence OfInteger(mlir::Value value);
  Congruence OfMemref(mlir::Value value);
  Congruence OfPointer(mlir::Value value);

  llvm::DenseMap<mlir::Value, Congruence> known_;
  int depth_ = 0;
};

Congruence operator+(Congruence a, Congruence b);

// `op` may be null.
bool IsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> names);
// `attribute` may be null.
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
bool IsShared(mlir::Type type);
bool IsSharedAllocation(mlir::Operation* op);
// Whether it is a global of shared memory with no elements, which stands for the dynamic part.
bool IsDynamicShared(mlir::Operation* global);
// Of a float, or a vector of floats, of under 16 bits.
bool IsNarrowFloat(mlir::Type type);

// The width of `index` in the data layout that holds at `place`.
unsigned IndexBits(mlir::Operation* place);
// As an element of a memref. Unset for a type whose size only its lowering knows.
std::optional<uint64_t> BytesOf(mlir::Type element, mlir::Operation* place);
// `sizes` are those that its type leaves dynamic. Unset unless constants say it.
std::optional<uint64_t> BytesOf(mlir::MemRefType type, mlir::ValueRange sizes,
                                mlir::Operation* place);
// Whether a memref gives it more bits than a vector does.
bool IsPadded(mlir::Type element, mlir::Operation* place);

// The symbols of its name in the other gpu.modules, which are linked with it.
llvm::SmallVector<mlir::Operation*> NamesakesOf(mlir::Operation* symbol);
// Unset if its address is taken, or another gpu.module declares it.
std::optional<llvm::SmallVector<mlir::Operation*>> CallsOf(mlir::Operation* function);
// The function itself, and all that it may call.
llvm::SetVector<mlir::Operation*> Reachable(mlir::Operation* function);

// The memref or pointer that views, casts and offsets lead back to.
mlir::Value BufferOf(mlir::Value value);
// The buffer, its views, and the pointers and integers that hold its address, in callees too. Unset
// if one of them is yielded, returned or stored.
std::optional<llvm::SetVector<mlir::Value>> AliasesOf(mlir::Value buffer);
inline bool Escapes(mlir::Value buffer) { return !AliasesOf(buffer); }
// False if this module does not define the buffer.
bool RaiseAlignment(mlir::Value buffer, uint64_t bytes);

// Whether all threads of a block that compute it get the same.
bool IsUniform(mlir::Value value);
// Whether all threads of a block get to `op` equally often.
bool RunsUniformly(mlir::Operation* op);
// Whether a thread may get to `op` more than once in a launch.
bool MayRunAgain(mlir::Operation* op);

}  // namespace cubinet
