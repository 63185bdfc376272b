// The stock lowering of gpu.subgroup_mma_elementwise knows five of its operations, and crashes on
// two of those for f16.

#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace gpu = mlir::gpu;
namespace ll = mlir::LLVM;
using Builder = mlir::ImplicitLocOpBuilder;
using mlir::Value;
using enum gpu::MMAElementwiseOp;

struct Rule {
  gpu::MMAElementwiseOp kind;
  const char* operation;
  bool on_floats;
  unsigned operands = 2;
};

// extf has none: which element a thread holds differs between fragments of f16 and f32.
constexpr auto kRules = std::to_array<Rule>({
    {ADDF, "arith.addf", true},
    {SUBF, "arith.subf", true},
    {MULF, "arith.mulf", true},
    {DIVF, "arith.divf", true},
    {MAXF, "arith.maximumf", true},
    {MINF, "arith.minimumf", true},
    {NEGATEF, "arith.negf", true, 1},
    {ADDI, "arith.addi", false},
    {SUBI, "arith.subi", false},
    {MULI, "arith.muli", false},
    {DIVS, "arith.divsi", false},
    {DIVU, "arith.divui", false},
    {NEGATES, "arith.subi", false, 1},
});

Value Cast(Builder& b, Value value, mlir::Type type) {
  return mlir::UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

// A fragment keeps four i8, or one f32 of an A or B operand, in an i32.
Value OnRegisters(Builder& b, const Rule& rule, mlir::Type element,
                  llvm::SmallVector<Value> operands) {
  const mlir::Type stored = operands[0].getType();
  mlir::Type type = element.isF32() ? element : stored;
  if (element.isInteger(8)) type = mlir::VectorType::get({4}, b.getI8Type());
  for (Value& operand : operands) operand = b.createOrFold<ll::BitcastOp>(type, operand);
  if (rule.kind == NEGATES)
    operands.insert(operands.begin(), mlir::arith::ConstantOp::create(b, b.getZeroAttr(type)));
  mlir::Operation* result =
      b.mlir::OpBuilder::create(b.getLoc(), b.getStringAttr(rule.operation), operands, type);
  return b.createOrFold<ll::BitcastOp>(stored, result->getResult(0));
}

Value OnFragments(Builder& b, const Rule& rule, gpu::SubgroupMmaElementwiseOp op) {
  const mlir::Type element = op.getType().getElementType();
  const mlir::Type type = mlir::convertMMAToLLVMType(op.getType());
  llvm::SmallVector<Value> fragments;
  for (const Value matrix : op.getArgs()) fragments.push_back(Cast(b, matrix, type));
  const auto registers = llvm::dyn_cast<ll::LLVMStructType>(type);
  if (!registers) return OnRegisters(b, rule, element, fragments);
  Value result = ll::PoisonOp::create(b, type);
  for (int64_t i = 0; i < std::ssize(registers.getBody()); ++i) {
    llvm::SmallVector<Value> operands;
    for (const Value fragment : fragments)
      operands.push_back(ll::ExtractValueOp::create(b, fragment, i));
    result = ll::InsertValueOp::create(b, result, OnRegisters(b, rule, element, operands), i);
  }
  return result;
}

mlir::LogicalResult Lower(gpu::SubgroupMmaElementwiseOp op) {
  const llvm::StringRef name = gpu::stringifyMMAElementwiseOp(op.getOpType());
  const auto* rule = std::ranges::find(kRules, op.getOpType(), &Rule::kind);
  if (rule == kRules.end()) {
    return op.emitError() << "nothing lowers '" << name
                          << "' of a matrix for NVIDIA GPUs; store it, and convert it in memory";
  }
  const bool same_types =
      llvm::all_of(op.getArgs().getTypes(), [&](mlir::Type type) { return type == op.getType(); });
  if (op.getArgs().size() != rule->operands || !same_types ||
      op.getType().getElementType().isFloat() != rule->on_floats) {
    return op.emitError() << "'" << name << "' takes "
                          << (rule->operands == 1 ? "one matrix" : "two matrices") << " of "
                          << (rule->on_floats ? "floats" : "integers")
                          << ", and gives one of the same type";
  }
  Builder b(op.getLoc(), op);
  op.replaceAllUsesWith(Cast(b, OnFragments(b, *rule, op), op.getType()));
  op.erase();
  return mlir::success();
}

}  // namespace

bool LowerMatrixElementwise(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  bool good = true;
  module.walk([&](gpu::SubgroupMmaElementwiseOp op) {
    if (mlir::failed(Lower(op))) good = false;
  });
  return good;
}

}  // namespace cubinet
