// PTX converts between floats and integers of up to 64 bits. Before sm_90, LLVM makes a bfloat of
// an integer by way of float, and so rounds twice.

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <cmath>

#include "compiler/llvm_ir/elementwise.h"
#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::Value;

constexpr int kFirstWithBfloatConversions = 90;
constexpr unsigned kWidestConverted = 64;
constexpr unsigned kFloatPrecision = 24;
constexpr int kDoubleFractionBits = 52;
constexpr int kDoubleBias = 1023;

Value* ConstantOfSameType(Value* other, int64_t number) {
  return llvm::ConstantInt::getSigned(other->getType(), number);
}

// Two to the power of `exponent`, or the largest power of two that `type` has.
Value* PowerOfTwo(Builder& b, Value* exponent, llvm::Type* type) {
  const int bias = llvm::APFloat::semanticsMaxExponent(type->getFltSemantics());
  exponent = b.CreateZExtOrTrunc(exponent, b.getIntNTy(type->getScalarSizeInBits()));
  exponent =
      b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, exponent, ConstantOfSameType(exponent, bias));
  Value* biased = b.CreateAdd(exponent, ConstantOfSameType(exponent, bias));
  return b.CreateBitCast(b.CreateShl(biased, type->getFPMantissaWidth() - 1), type);
}

// Converts the leading bits, with the lowest one set if any below it is. The one rounding that
// follows then gives what the whole number would.
Value* IntegerToFloat(Builder& b, Value* number, bool is_signed, llvm::Type* result) {
  const unsigned width = number->getType()->getIntegerBitWidth();
  const unsigned kept = result->is16bitFPTy() ? kFloatPrecision : kWidestConverted;
  llvm::Type* working = result->is16bitFPTy() ? b.getFloatTy() : result;

  Value* negative = is_signed ? b.CreateIsNeg(number) : b.getFalse();
  Value* size = b.CreateSelect(negative, b.CreateNeg(number), number);
  Value* zeros = b.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, size, b.getFalse());
  zeros = b.CreateZExtOrTrunc(zeros, b.getInt32Ty());
  Value* dropped =
      b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, b.getInt32(width - kept), zeros);
  Value* shift = b.CreateZExtOrTrunc(dropped, size->getType());
  Value* leading = b.CreateLShr(size, shift);
  Value* inexact = b.CreateICmpNE(b.CreateShl(leading, shift), size);
  leading = b.CreateZExtOrTrunc(leading, b.getIntNTy(llvm::PowerOf2Ceil(kept)));
  leading = b.CreateOr(leading, b.CreateZExt(inexact, leading->getType()));

  Value* scale = PowerOfTwo(b, dropped, working);
  Value* converted = b.CreateFMul(b.CreateUIToFP(leading, working), scale);
  return b.CreateFPTrunc(b.CreateSelect(negative, b.CreateFNeg(converted), converted), result);
}

// `number` is a double. Out of range the result is poison.
Value* DoubleToInteger(Builder& b, Value* number, llvm::Type* result) {
  constexpr uint64_t kLeadingOne = uint64_t{1} << kDoubleFractionBits;
  Value* bits = b.CreateBitCast(number, b.getInt64Ty());
  Value* digits = b.CreateOr(b.CreateAnd(bits, kLeadingOne - 1), kLeadingOne);
  Value* biased = b.CreateAnd(b.CreateLShr(bits, kDoubleFractionBits), 2 * kDoubleBias + 1);
  Value* up = b.CreateSub(biased, b.getInt64(kDoubleBias + kDoubleFractionBits));
  Value* down = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, b.CreateNeg(up), b.getInt64(63));
  Value* small = b.CreateZExt(b.CreateLShr(digits, down), result);
  Value* wide_digits = b.CreateZExt(digits, result);
  Value* large = b.CreateShl(wide_digits, b.CreateZExt(up, result));
  Value* size = b.CreateSelect(b.CreateIsNeg(up), small, large);
  return b.CreateSelect(b.CreateIsNeg(bits), b.CreateNeg(size), size);
}

Value* Saturate(Builder& b, Value* number, Value* converted, bool is_signed) {
  using llvm::APInt;
  const unsigned width = converted->getType()->getIntegerBitWidth();
  const double end = std::ldexp(1.0, is_signed ? width - 1 : width);
  Value* above = b.CreateFCmpOGE(number, llvm::ConstantFP::get(b.getDoubleTy(), end));
  Value* below =
      b.CreateFCmpOLE(number, llvm::ConstantFP::get(b.getDoubleTy(), is_signed ? -end : 0));
  Value* most = b.getInt(is_signed ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width));
  Value* least = b.getInt(is_signed ? APInt::getSignedMinValue(width) : APInt::getZero(width));
  converted = b.CreateSelect(above, most, converted);
  converted = b.CreateSelect(below, least, converted);
  return b.CreateSelect(b.CreateFCmpUNO(number, number), ConstantOfSameType(converted, 0),
                        converted);
}

void ExpandToFloat(llvm::Instruction& instruction, const Target& target) {
  if (!llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(instruction)) return;
  const bool rounds_twice = instruction.getType()->getScalarType()->isBFloatTy() &&
                            target.number() < kFirstWithBfloatConversions;
  const unsigned width = instruction.getOperand(0)->getType()->getScalarSizeInBits();
  if (!IsGpuFloat(instruction.getType()) ||
      width <= (rounds_twice ? kFloatPrecision : kWidestConverted))
    return;
  const bool is_signed = llvm::isa<llvm::SIToFPInst>(instruction);
  ReplaceElementwise(instruction, [&](Builder& b, auto operands, llvm::Type* result) {
    return IntegerToFloat(b, operands[0], is_signed, result);
  });
}

// False if the instruction is no conversion to an integer. If true, it may have been erased.
bool ExpandToInteger(llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const llvm::Intrinsic::ID id = call != nullptr ? call->getIntrinsicID() : 0;
  const bool saturates = id == llvm::Intrinsic::fptosi_sat || id == llvm::Intrinsic::fptoui_sat;
  if (!saturates && !llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) return false;
  if (!IsGpuFloat(instruction.getOperand(0)->getType()) ||
      instruction.getType()->getScalarSizeInBits() <= kWidestConverted)
    return true;
  ReplaceElementwise(instruction, [&](Builder& b, auto operands, llvm::Type* result) {
    Value* number = b.CreateFPExt(operands[0], b.getDoubleTy());
    Value* converted = DoubleToInteger(b, number, result);
    if (!saturates) return converted;
    return Saturate(b, number, converted, id == llvm::Intrinsic::fptosi_sat);
  });
  return true;
}

// Comparisons give the right result wherever the conversion has one, and also saturate.
Value* FloatToBit(Builder& b, Value* number, bool is_signed) {
  if (is_signed) return b.CreateFCmpOLE(number, llvm::ConstantFP::get(number->getType(), -1.0));
  return b.CreateFCmpOGE(number, llvm::ConstantFP::get(number->getType(), 1.0));
}

// Null if the instruction is no conversion between a float and one bit.
Value* OneBitConversion(llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const llvm::Intrinsic::ID id = call != nullptr ? call->getIntrinsicID() : 0;
  const bool to_signed =
      llvm::isa<llvm::FPToSIInst>(instruction) || id == llvm::Intrinsic::fptosi_sat;
  const bool to_unsigned =
      llvm::isa<llvm::FPToUIInst>(instruction) || id == llvm::Intrinsic::fptoui_sat;
  const bool from_signed = llvm::isa<llvm::SIToFPInst>(instruction);
  if (!to_signed && !to_unsigned && !from_signed) return nullptr;

  Builder b(&instruction);
  Value* operand = instruction.getOperand(0);
  llvm::Type* result = instruction.getType();
  if (result->isIntOrIntVectorTy(1)) return FloatToBit(b, operand, to_signed);
  if (!operand->getType()->isIntOrIntVectorTy(1)) return nullptr;
  return b.CreateSelect(operand, llvm::ConstantFP::get(result, -1.0),
                        llvm::ConstantFP::get(result, 0.0));
}

}  // namespace

void ExpandOneBitConversions(llvm::Module& module) {
  for (llvm::Instruction* instruction : InstructionsOf(module)) {
    Value* replacement = OneBitConversion(*instruction);
    if (replacement == nullptr) continue;
    instruction->replaceAllUsesWith(replacement);
    instruction->eraseFromParent();
  }
}

void ExpandConversions(llvm::Module& module, const CodeSettings& settings) {
  for (llvm::Instruction* instruction : InstructionsOf(module)) {
    if (!ExpandToInteger(*instruction)) ExpandToFloat(*instruction, settings.target);
  }
}

}  // namespace cubinet
