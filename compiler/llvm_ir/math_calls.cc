// libdevice has scalar functions of float and double. Vectors are taken apart for it, and floats of
// 16 bits are computed as float.

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm_ir/elementwise.h"
#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

using Builder = llvm::IRBuilder<>;
using Operands = llvm::ArrayRef<llvm::Value*>;
using llvm::Value;

// `name` is that of the function for double, and the first argument picks the type.
Value* Call(Builder& b, llvm::StringRef name, Operands arguments, llvm::Type* result) {
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  const std::string symbol = "__nv_" + name.str() + (types[0]->isFloatTy() ? "f" : "");
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  return b.CreateCall(
      module.getOrInsertFunction(symbol, llvm::FunctionType::get(result, types, false)), arguments);
}

// For a result that libdevice gives through a pointer.
Value* NewVariable(Builder& b, llvm::Type* type) {
  llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
  return Builder(&entry, entry.begin()).CreateAlloca(type);
}

Value* MakePair(Builder& b, Value* first, Value* second) {
  Value* pair = llvm::PoisonValue::get(llvm::StructType::get(first->getType(), second->getType()));
  return b.CreateInsertValue(b.CreateInsertValue(pair, first, 0), second, 1);
}

// The functions below get floats or doubles, and give a result that is then cast to `result`.

Value* Direct(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* /*result*/) {
  return Call(b, name, operands, operands[0]->getType());
}

Value* Remainder(Builder& b, llvm::StringRef /*name*/, Operands operands, llvm::Type* result) {
  return Direct(b, "fmod", operands.take_front(2), result);
}

Value* IntegerPower(Builder& b, llvm::StringRef /*name*/, Operands operands, llvm::Type* result) {
  Value* base = operands[0];
  Value* exponent = operands[1];
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(exponent);
  if (exponent->getType()->getIntegerBitWidth() <= 32 ||
      (constant != nullptr && constant->getValue().isSignedIntN(32))) {
    return Direct(b, "powi", {base, b.CreateSExtOrTrunc(exponent, b.getInt32Ty())}, result);
  }
  // As a double, a large exponent no longer says whether it is odd.
  base = b.CreateFPExt(base, b.getDoubleTy());
  Value* base_size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, base);
  Value* size = Direct(b, "pow", {base_size, b.CreateSIToFP(exponent, b.getDoubleTy())}, result);
  Value* odd = b.CreateTrunc(exponent, b.getInt1Ty());
  return b.CreateSelect(odd, b.CreateCopySign(size, base), size);
}

Value* Scale(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* result) {
  Value* exponent = operands[1];
  llvm::Type* type = exponent->getType();
  if (type->getIntegerBitWidth() > 32) {
    exponent = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, exponent,
                                       llvm::ConstantInt::getSigned(type, INT32_MAX));
    exponent = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, exponent,
                                       llvm::ConstantInt::getSigned(type, INT32_MIN));
  }
  return Direct(b, name, {operands[0], b.CreateSExtOrTrunc(exponent, b.getInt32Ty())}, result);
}

// frexp and modf.
Value* SplitNumber(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* result) {
  llvm::Type* type = name == "frexp" ? b.getInt32Ty() : operands[0]->getType();
  Value* second = NewVariable(b, type);
  Value* first = Direct(b, name, {operands[0], second}, result);
  return MakePair(b, first, b.CreateLoad(type, second));
}

Value* SineAndCosine(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* /*result*/) {
  llvm::Type* type = operands[0]->getType();
  Value* sine = NewVariable(b, type);
  Value* cosine = NewVariable(b, type);
  Call(b, name, {operands[0], sine, cosine}, b.getVoidTy());
  sine = b.CreateLoad(type, sine);
  return MakePair(b, sine, b.CreateLoad(type, cosine));
}

// Out of range, the result is unspecified but not poison.
Value* RoundToInteger(Builder& b, llvm::StringRef name, Operands operands, llvm::Type* result) {
  const auto rounding = name.ends_with("round") ? llvm::Intrinsic::round : llvm::Intrinsic::rint;
  return b.CreateIntrinsic(result, llvm::Intrinsic::fptosi_sat,
                           {b.CreateUnaryIntrinsic(rounding, operands[0])});
}

using Lowering = Value*(Builder&, llvm::StringRef name, Operands, llvm::Type* result);

// Null for what NVPTX does well itself.
Lowering* LoweringOf(llvm::StringRef name) {
  const auto is = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(names, name);
  };
  if (is({"acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp2", "exp10", "log", "log2",
          "log10", "pow", "sin", "sinh", "tan", "tanh"}))
    return Direct;
  if (is({"frem", "vp.frem"})) return Remainder;
  if (is({"powi"})) return IntegerPower;
  if (is({"ldexp"})) return Scale;
  if (is({"frexp", "modf"})) return SplitNumber;
  if (is({"sincos", "sincospi"})) return SineAndCosine;
  if (is({"lrint", "llrint", "lround", "llround"})) return RoundToInteger;
  return nullptr;
}

// An intrinsic's without "llvm." and its types, or else the opcode's.
llvm::StringRef NameOf(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (call == nullptr || call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic)
    return instruction.getOpcodeName();
  return llvm::Intrinsic::getBaseName(call->getIntrinsicID()).drop_front(strlen("llvm."));
}

Value* CastTo(Builder& b, Value* value, llvm::Type* type) {
  if (type->isIntegerTy()) return b.CreateSExtOrTrunc(value, type);
  if (!type->isStructTy()) return b.CreateFPTrunc(value, type);
  Value* first = CastTo(b, b.CreateExtractValue(value, 0), type->getStructElementType(0));
  Value* second = CastTo(b, b.CreateExtractValue(value, 1), type->getStructElementType(1));
  return MakePair(b, first, second);
}

void Lower(llvm::Instruction& instruction) {
  const llvm::StringRef name = NameOf(instruction);
  Lowering* lowering = LoweringOf(name);
  if (lowering == nullptr || !IsGpuFloat(instruction.getOperand(0)->getType())) return;
  ReplaceElementwise(instruction, [&](Builder& b, Operands operands, llvm::Type* result) {
    llvm::SmallVector<Value*> widened(operands);
    for (Value*& operand : widened) {
      if (operand->getType()->is16bitFPTy()) operand = b.CreateFPExt(operand, b.getFloatTy());
    }
    return CastTo(b, lowering(b, name, widened, result), result);
  });
}

void UseFastFunction(llvm::Module& module, const std::string& name) {
  llvm::Function* exact = module.getFunction("__nv_" + name);
  if (exact == nullptr || !exact->isDeclaration()) return;
  exact->replaceAllUsesWith(
      module.getOrInsertFunction("__nv_fast_" + name, exact->getFunctionType()).getCallee());
  exact->eraseFromParent();
}

}  // namespace

void CallLibdevice(llvm::Module& module, const CodeSettings& settings) {
  for (llvm::Instruction* instruction : InstructionsOf(module)) Lower(*instruction);
  if (!settings.fast_math) return;
  for (const char* name :
       {"cosf", "exp10f", "expf", "log10f", "log2f", "logf", "powf", "sincosf", "sinf", "tanf"}) {
    UseFastFunction(module, name);
  }
}

}  // namespace cubinet
