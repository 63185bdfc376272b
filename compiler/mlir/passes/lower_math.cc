// The operations of arith and math that the stock lowering lacks, or gets wrong.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;
namespace ll = mlir::LLVM;
namespace math = mlir::math;
namespace scf = mlir::scf;
namespace vector = mlir::vector;
using Builder = mlir::ImplicitLocOpBuilder;
using mlir::Value;
using Values = llvm::SmallVector<Value>;
using enum arith::CmpIPredicate;

// Gives an operation's results for one element of each operand.
using Lowering = Values(Builder& b, mlir::Operation* op, mlir::ValueRange operands);

Value ConstantOfSameType(Builder& b, Value other, int64_t number) {
  const unsigned bits = other.getType().getIntOrFloatBitWidth();
  const llvm::APInt value = llvm::APInt(64, number, /*isSigned=*/true).sextOrTrunc(bits);
  return arith::ConstantOp::create(b, b.getIntegerAttr(other.getType(), value));
}

// An index as the integer that the data layout makes it.
Value AsInteger(Builder& b, Value value) {
  if (!value.getType().isIndex()) return value;
  const unsigned bits = IndexBits(b.getInsertionBlock()->getParentOp());
  return arith::IndexCastOp::create(b, b.getIntegerType(bits), value);
}

// The stock lowering passes an exponent of any width as libdevice's 32 bits, unconverted.
Values FloatPower(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  return {ll::PowIOp::create(b, operands[0].getType(), operands[0], operands[1])};
}

// Squares and multiplies, for each bit of the exponent.
Values IntegerPower(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  const Value base = operands[0];
  const Value exponent = operands[1];
  const Value zero = ConstantOfSameType(b, base, 0);
  const Value one = ConstantOfSameType(b, base, 1);
  // The result so far, the current square, and the bits that are left.
  const Values start = {one, base, exponent};
  const auto goes_on = [&](mlir::OpBuilder& inner, mlir::Location place, mlir::ValueRange state) {
    scf::ConditionOp::create(inner, place, arith::CmpIOp::create(inner, place, ne, state[2], zero),
                             state);
  };
  const auto step = [&](mlir::OpBuilder& builder, mlir::Location place, mlir::ValueRange state) {
    Builder inner(place, builder);
    const Value odd =
        arith::CmpIOp::create(inner, ne, arith::AndIOp::create(inner, state[2], one), zero);
    const Value factor = arith::SelectOp::create(inner, odd, state[1], one);
    const Value result = arith::MulIOp::create(inner, state[0], factor);
    const Value square = arith::MulIOp::create(inner, state[1], state[1]);
    // An i1 cannot be shifted by one.
    const Value rest =
        base.getType().isInteger(1) ? zero : arith::ShRUIOp::create(inner, state[2], one);
    scf::YieldOp::create(inner, mlir::ValueRange{result, square, rest});
  };
  const Value power =
      scf::WhileOp::create(b, mlir::ValueRange(start).getTypes(), start, goes_on, step)
          .getResult(0);

  // A negative power is a fraction, which is cut to 0, unless the base is 1 or -1.
  const Value is_one = arith::CmpIOp::create(b, eq, base, one);
  const Value is_minus_one = arith::CmpIOp::create(b, eq, base, ConstantOfSameType(b, base, -1));
  const Value is_unit = arith::OrIOp::create(b, is_one, is_minus_one);
  const Value whole =
      arith::OrIOp::create(b, is_unit, arith::CmpIOp::create(b, sge, exponent, zero));
  return {arith::SelectOp::create(b, whole, power, zero)};
}

// The stock lowering adds a -1 whose bits above the 64th are zero.
Values FloorDivide(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  const Value zero = ConstantOfSameType(b, operands[0], 0);
  const Value quotient = arith::DivSIOp::create(b, operands[0], operands[1]);
  const Value product = arith::MulIOp::create(b, quotient, operands[1]);
  const Value is_inexact = arith::CmpIOp::create(b, ne, product, operands[0]);
  const Value signs = arith::XOrIOp::create(b, operands[0], operands[1]);
  const Value is_negative = arith::CmpIOp::create(b, slt, signs, zero);
  const Value was_rounded_up = arith::AndIOp::create(b, is_inexact, is_negative);
  const Value below = arith::SubIOp::create(b, quotient, ConstantOfSameType(b, quotient, 1));
  return {arith::SelectOp::create(b, was_rounded_up, below, quotient)};
}

Values Clamp(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  const Value capped = arith::MinimumFOp::create(b, operands[0], operands[2]);
  return {arith::MaximumFOp::create(b, capped, operands[1])};
}

// LLVM's operation of the same meaning.
template <typename Op>
Values AsIntrinsic(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  return {Op::create(b, mlir::TypeRange(operands[0].getType()), operands)};
}

// For those that LLVM may make poison for one value. MLIR defines them there.
template <typename Op>
Values WithoutPoison(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  return {Op::create(b, operands[0].getType(), operands[0], false)};
}

Values IsNormal(Builder& b, mlir::Operation* /*op*/, mlir::ValueRange operands) {
  return {ll::IsFPClass::create(b, b.getI1Type(), operands[0], llvm::fcNormal)};
}

// The same operation, which the stock lowering knows for scalars other than index.
Values OnScalars(Builder& b, mlir::Operation* op, mlir::ValueRange operands) {
  mlir::Operation* copy = b.clone(*op);
  copy->setOperands(operands);
  for (Value result : copy->getResults()) {
    const mlir::Type element = mlir::getElementTypeOrSelf(result);
    result.setType(element.isIndex() ? operands[0].getType() : element);
  }
  return copy->getResults();
}

// Null for what the stock lowering does well.
Lowering* LoweringOf(mlir::Operation* op) {
  if (llvm::isa<math::FPowIOp>(op)) return FloatPower;
  if (llvm::isa<math::IPowIOp>(op)) return IntegerPower;
  if (llvm::isa<arith::FloorDivSIOp>(op)) {
    const mlir::Type element = mlir::getElementTypeOrSelf(op->getResult(0));
    if (element.isInteger() && element.getIntOrFloatBitWidth() > 64) return FloorDivide;
  }
  if (llvm::isa<math::ClampFOp>(op)) return Clamp;
  if (llvm::isa<math::IsNormalOp>(op)) return IsNormal;
  if (llvm::isa<math::TruncOp>(op)) return AsIntrinsic<ll::FTruncOp>;
  if (llvm::isa<math::CtPopOp>(op)) return AsIntrinsic<ll::CtPopOp>;
  if (llvm::isa<math::AbsIOp>(op)) return WithoutPoison<ll::AbsOp>;
  if (llvm::isa<math::CountLeadingZerosOp>(op)) return WithoutPoison<ll::CountLeadingZerosOp>;
  if (llvm::isa<math::CountTrailingZerosOp>(op)) return WithoutPoison<ll::CountTrailingZerosOp>;
  if (llvm::isa<math::SincosOp, arith::AddUIExtendedOp, arith::MulSIExtendedOp,
                arith::MulUIExtendedOp>(op))
    return OnScalars;
  // The stock lowering computes floats of 16 bits in f32, and so rounds twice.
  if (llvm::isa<math::FmaOp>(op) &&
      mlir::getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() == 16)
    return AsIntrinsic<ll::FMAOp>;
  return nullptr;
}

Values ElementsOf(Builder& b, Value value) {
  Values elements = {value};
  if (llvm::isa<mlir::VectorType>(value.getType()))
    elements = vector::ToElementsOp::create(b, value).getElements();
  for (Value& element : elements) element = AsInteger(b, element);
  return elements;
}

Value FromElements(Builder& b, mlir::Type type, Values elements) {
  if (mlir::getElementTypeOrSelf(type).isIndex()) {
    for (Value& element : elements)
      element = arith::IndexCastOp::create(b, b.getIndexType(), element);
  }
  if (!llvm::isa<mlir::VectorType>(type)) return elements[0];
  return vector::FromElementsOp::create(b, type, elements);
}

void ReplaceElementwise(mlir::Operation* op, Lowering* lowering) {
  Builder b(op->getLoc(), op);
  llvm::SmallVector<Values> operands;
  for (const Value operand : op->getOperands()) operands.push_back(ElementsOf(b, operand));
  llvm::SmallVector<Values> results(op->getNumResults());
  for (size_t lane = 0; lane < operands[0].size(); ++lane) {
    Values elements;
    for (const Values& operand : operands) elements.push_back(operand[lane]);
    const Values computed = lowering(b, op, elements);
    for (auto [result, element] : llvm::zip(results, computed)) result.push_back(element);
  }
  for (auto [result, elements] : llvm::zip(op->getResults(), results))
    result.replaceAllUsesWith(FromElements(b, result.getType(), elements));
  op->erase();
}

}  // namespace

bool LowerMath(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk([](mlir::Operation* op) {
    Lowering* lowering = LoweringOf(op);
    // Tensors are refused later.
    if (lowering != nullptr && llvm::none_of(op->getResultTypes(), llvm::IsaPred<mlir::TensorType>))
      ReplaceElementwise(op, lowering);
  });
  return true;
}

}  // namespace cubinet
