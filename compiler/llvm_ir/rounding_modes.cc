// A GPU has no floating-point environment: nothing traps, and the mode is always to nearest even.
// LLVM takes the mode of a constrained operation as a promise about that environment, and ignores
// it. MLIR's arith.truncf means it as a request.

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm_ir/elementwise.h"
#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::RoundingMode;
using llvm::Value;

// Rounds to nearest even, and steps to the neighbour where `mode` asks for that one.
Value* Truncate(Builder& b, Value* number, llvm::Type* result, RoundingMode mode) {
  llvm::Type* integer = result->getWithNewType(b.getIntNTy(result->getScalarSizeInBits()));
  const auto size_of = [&](Value* bits) {
    Value* widened = b.CreateFPExt(b.CreateBitCast(bits, result), number->getType());
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, widened);
  };
  Value* nearest = b.CreateBitCast(b.CreateFPTrunc(number, result), integer);
  Value* larger = b.CreateAdd(nearest, llvm::ConstantInt::get(integer, 1));
  Value* smaller = b.CreateSub(nearest, llvm::ConstantInt::get(integer, 1));
  Value* size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, number);
  Value* nearest_size = size_of(nearest);
  Value* away_from_zero = b.CreateSelect(b.CreateFCmpOLT(nearest_size, size), larger, nearest);
  Value* toward_zero = b.CreateSelect(b.CreateFCmpOGT(nearest_size, size), smaller, nearest);

  Value* bits = toward_zero;
  if (mode == RoundingMode::TowardPositive) {
    bits = b.CreateSelect(b.CreateIsNeg(nearest), toward_zero, away_from_zero);
  } else if (mode == RoundingMode::TowardNegative) {
    bits = b.CreateSelect(b.CreateIsNeg(nearest), away_from_zero, toward_zero);
  } else if (mode == RoundingMode::NearestTiesToAway) {
    Value* below = b.CreateFSub(size, nearest_size);
    Value* above = b.CreateFSub(size_of(larger), size);
    bits = b.CreateSelect(b.CreateFCmpOEQ(below, above), away_from_zero, nearest);
  }
  return b.CreateBitCast(bits, result);
}

Value* PlainInstruction(Builder& b, unsigned opcode, llvm::ConstrainedFPIntrinsic& call) {
  Value* first = call.getArgOperand(0);
  if (auto* comparison = llvm::dyn_cast<llvm::ConstrainedFPCmpIntrinsic>(&call))
    return b.CreateFCmp(comparison->getPredicate(), first, call.getArgOperand(1));
  if (llvm::Instruction::isCast(opcode))
    return b.CreateCast(static_cast<llvm::Instruction::CastOps>(opcode), first, call.getType());
  return b.CreateNAryOp(opcode, {first, call.getArgOperand(1)});
}

Value* Plain(Builder& b, llvm::ConstrainedFPIntrinsic& call) {
  llvm::SmallVector<Value*> operands(call.args());
  operands.truncate(call.getNonMetadataArgCount());
  unsigned opcode = 0;
  llvm::Intrinsic::ID function = llvm::Intrinsic::not_intrinsic;
  const llvm::Intrinsic::ID id = call.getIntrinsicID();
#define INSTRUCTION(PLAIN, OPERANDS, ROUNDS, CONSTRAINED) \
  if (id == llvm::Intrinsic::CONSTRAINED) opcode = llvm::Instruction::PLAIN;
#define FUNCTION(PLAIN, OPERANDS, ROUNDS, CONSTRAINED) \
  if (id == llvm::Intrinsic::CONSTRAINED) function = llvm::Intrinsic::PLAIN;
#include <llvm/IR/ConstrainedOps.def>
  if (opcode != 0) return PlainInstruction(b, opcode, call);
  return b.CreateIntrinsic(call.getType(), function, operands);
}

// Null if the call stays.
Value* Replacement(llvm::IntrinsicInst& call) {
  Builder b(&call);
  auto* constrained = llvm::dyn_cast<llvm::ConstrainedFPIntrinsic>(&call);
  std::optional<RoundingMode> mode;
  if (constrained != nullptr) {
    mode = constrained->getRoundingMode();
  } else if (call.getIntrinsicID() == llvm::Intrinsic::fptrunc_round) {
    const auto* word = llvm::cast<llvm::MetadataAsValue>(call.getArgOperand(1))->getMetadata();
    mode = llvm::convertStrToRoundingMode(llvm::cast<llvm::MDString>(word)->getString());
  } else {
    return nullptr;
  }
  const bool to_nearest =
      !mode || mode == RoundingMode::Dynamic || mode == RoundingMode::NearestTiesToEven;
  if (constrained != nullptr && to_nearest) return Plain(b, *constrained);
  if (constrained != nullptr &&
      call.getIntrinsicID() != llvm::Intrinsic::experimental_constrained_fptrunc)
    return nullptr;
  Value* number = call.getArgOperand(0);
  if (!IsGpuFloat(number->getType()) ||
      number->getType()->getScalarSizeInBits() <= call.getType()->getScalarSizeInBits())
    return nullptr;
  if (to_nearest) return b.CreateFPTrunc(number, call.getType());
  return Truncate(b, number, call.getType(), *mode);
}

}  // namespace

void LowerRoundingModes(llvm::Module& module) {
  for (llvm::Instruction* instruction : InstructionsOf(module)) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(instruction);
    Value* replacement = call != nullptr ? Replacement(*call) : nullptr;
    if (replacement == nullptr) continue;
    call->replaceAllUsesWith(replacement);
    call->eraseFromParent();
  }
}

}  // namespace cubinet
