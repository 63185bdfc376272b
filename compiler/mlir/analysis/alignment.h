#pragma once

// What is known of the low bits of integers and addresses. A GPU's wide loads and stores need
// aligned addresses, so an access is only as wide as the alignment that can be proved for it.

#include <llvm/ADT/DenseMap.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/Value.h>

#include <cstdint>

namespace cubinet {

// Says that a number is `remainder` plus some multiple of `modulus`, which is a power of two. The
// default has the modulus 1, and so says nothing.
struct Congruence {
  static constexpr uint64_t kMaxModulus = uint64_t{1} << 20;

  static Congruence Exactly(int64_t value) {
    return {kMaxModulus, static_cast<uint64_t>(value) % kMaxModulus};
  }
  // The largest power of two that surely divides the number.
  uint64_t Alignment() const { return remainder == 0 ? modulus : remainder & -remainder; }

  uint64_t modulus = 1;
  uint64_t remainder = 0;
};

Congruence operator+(Congruence a, Congruence b);

// Follows values back through their definitions. It knows nothing of those that a loop carries,
// apart from its counter. It remembers its answers, so it must not outlive a call of
// RaiseAlignment().
class AlignmentAnalysis {
 public:
  // What is known of an integer, an LLVM pointer, or the address of a memref's first element.
  Congruence Of(mlir::Value value);
  // What is known of the distance in bytes from a memref's first element to the one at `indices`.
  Congruence OfOffset(mlir::Value memref, llvm::ArrayRef<mlir::OpFoldResult> indices);

 private:
  Congruence OfInteger(mlir::Value value);
  Congruence OfMemref(mlir::Value value);
  Congruence OfPointer(mlir::Value value);

  llvm::DenseMap<mlir::Value, Congruence> known_;
  int depth_ = 0;
};

// Makes the definition of `buffer` ask for an alignment of at least `bytes`. False if this module
// does not define the buffer.
bool RaiseAlignment(mlir::Value buffer, uint64_t bytes);

}  // namespace cubinet
