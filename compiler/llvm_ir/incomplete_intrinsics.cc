// Intrinsics that NVPTX has for some types only, and stops or crashes on for others.

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm_ir/elementwise.h"
#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

using Builder = llvm::IRBuilder<>;
using Operands = llvm::ArrayRef<llvm::Value*>;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;  // NOLINT(readability-identifier-naming)

// Rounds down, as LLVM's own expansion does.
Value* DivideSigned(Builder& b, Value* dividend, Value* divisor) {
  Value* quotient = b.CreateSDiv(dividend, divisor);
  Value* is_inexact = b.CreateIsNotNull(b.CreateSRem(dividend, divisor));
  Value* is_negative = b.CreateIsNeg(b.CreateXor(dividend, divisor));
  return b.CreateSub(quotient,
                     b.CreateZExt(b.CreateAnd(is_inexact, is_negative), quotient->getType()));
}

Value* Saturate(Builder& b, Value* wide, unsigned bits, bool is_signed) {
  const auto limit = [&](const llvm::APInt& value) {
    return b.CreateIntCast(b.getInt(value), wide->getType(), is_signed);
  };
  if (!is_signed)
    return b.CreateBinaryIntrinsic(Intrinsic::umin, wide, limit(llvm::APInt::getMaxValue(bits)));
  wide =
      b.CreateBinaryIntrinsic(Intrinsic::smin, wide, limit(llvm::APInt::getSignedMaxValue(bits)));
  return b.CreateBinaryIntrinsic(Intrinsic::smax, wide,
                                 limit(llvm::APInt::getSignedMinValue(bits)));
}

// `name` is as "llvm.sdiv.fix.sat". It computes in twice the width, where nothing overflows.
Value* FixedPoint(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* type) {
  const bool is_signed = name.starts_with("llvm.s");
  const unsigned bits = type->getIntegerBitWidth();
  llvm::Type* wide = b.getIntNTy(llvm::PowerOf2Ceil(2 * uint64_t{bits}));
  Value* left = b.CreateIntCast(operands[0], wide, is_signed);
  Value* right = b.CreateIntCast(operands[1], wide, is_signed);
  const uint64_t scale = llvm::cast<llvm::ConstantInt>(operands[2])->getZExtValue();
  Value* result = nullptr;
  if (name.contains("mul")) {
    Value* product = b.CreateMul(left, right);
    result = is_signed ? b.CreateAShr(product, scale) : b.CreateLShr(product, scale);
  } else {
    left = b.CreateShl(left, scale);
    result = is_signed ? DivideSigned(b, left, right) : b.CreateUDiv(left, right);
  }
  return b.CreateTrunc(name.ends_with(".sat") ? Saturate(b, result, bits, is_signed) : result,
                       type);
}

void Expand(llvm::IntrinsicInst& call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  const llvm::Type* type = call.getType();
  if (id == Intrinsic::not_intrinsic || type->isScalableTy()) return;
  const llvm::StringRef name = Intrinsic::getBaseName(id);
  if (name.ends_with(".fix") || name.ends_with(".fix.sat")) {
    ReplaceElementwise(call, [&](Builder& b, Operands operands, llvm::Type* result) {
      return FixedPoint(b, name, operands, result);
    });
  } else if (id == Intrinsic::clmul && type->isVectorTy()) {
    ReplaceElementwise(call, [&](Builder& b, Operands operands, llvm::Type* result) {
      return b.CreateIntrinsic(result, id, operands);
    });
  } else if (id == Intrinsic::canonicalize && type->getScalarType()->is16bitFPTy()) {
    ReplaceElementwise(call, [&](Builder& b, Operands operands, llvm::Type* result) {
      Value* as_float = b.CreateFPExt(operands[0], b.getFloatTy());
      return b.CreateFPTrunc(b.CreateUnaryIntrinsic(id, as_float), result);
    });
  }
}

}  // namespace

void ExpandIncompleteIntrinsics(llvm::Module& module) {
  for (llvm::Instruction* instruction : InstructionsOf(module)) {
    if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(instruction)) Expand(*call);
  }
}

}  // namespace cubinet
