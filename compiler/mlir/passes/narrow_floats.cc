// The stock pipeline cannot convert f32 to the floats of under 16 bits. This pass converts both
// ways. From sm_89 it uses PTX's instructions, which take two values at once. Below that it
// computes the same bits with integer code.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;
using mlir::Value;
using Pair = std::array<Value, 2>;

constexpr int kFirstWithFp8 = 89;
// These three describe an f32.
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr uint32_t kInfinity = 0x7f800000;

struct NarrowType {
  // As PTX has it.
  const char* name;
  int bits;
  int mantissa_bits;
  int bias;
  // The code of the largest finite value.
  uint32_t largest;
};

std::optional<NarrowType> NarrowTypeOf(mlir::Type type) {
  if (llvm::isa<mlir::Float8E4M3FNType>(type)) return NarrowType{"e4m3", 8, 3, 7, 0x7e};
  if (llvm::isa<mlir::Float8E5M2Type>(type)) return NarrowType{"e5m2", 8, 2, 15, 0x7b};
  if (llvm::isa<mlir::Float6E2M3FNType>(type)) return NarrowType{"e2m3", 6, 3, 1, 0x1f};
  if (llvm::isa<mlir::Float6E3M2FNType>(type)) return NarrowType{"e3m2", 6, 2, 3, 0x1f};
  if (llvm::isa<mlir::Float4E2M1FNType>(type)) return NarrowType{"e2m1", 4, 1, 1, 0x7};
  return std::nullopt;
}

// Replaces one arith.truncf or arith.extf. A narrow value is handled as its code, in an i32.
class Conversion {
 public:
  Conversion(mlir::Operation* op, bool in_hardware)
      : op_(op), b_(op->getLoc(), op), in_hardware_(in_hardware) {}

  void Run() {
    const mlir::Type result_type = op_->getResult(0).getType();
    const mlir::Type from = mlir::getElementTypeOrSelf(op_->getOperand(0));
    const mlir::Type to = mlir::getElementTypeOrSelf(result_type);
    auto vector = llvm::dyn_cast<mlir::VectorType>(result_type);
    llvm::SmallVector<Value> elements = op_->getOperands();
    if (vector) elements = mlir::vector::ToElementsOp::create(b_, elements[0]).getElements();
    for (size_t i = 0; i < elements.size(); i += 2) {
      // An odd last element is paired with itself.
      const size_t next = std::min(i + 1, elements.size() - 1);
      Pair pair = {elements[i], elements[next]};
      if (IsNarrowFloat(from)) pair = Widen(*NarrowTypeOf(from), pair);
      pair = IsNarrowFloat(to) ? Narrow(to, pair) : Pair{Resize(pair[0], to), Resize(pair[1], to)};
      elements[next] = pair[1];
      elements[i] = pair[0];
    }
    op_->getResult(0).replaceAllUsesWith(
        vector ? mlir::vector::FromElementsOp::create(b_, vector, elements) : elements[0]);
    op_->erase();
  }

 private:
  Value Number(uint32_t value) {
    return arith::ConstantOp::create(b_, b_.getI32IntegerAttr(static_cast<int32_t>(value)));
  }
  template <typename Op>
  Value Apply(Value a, Value b) {
    return Op::create(b_, a, b);
  }
  template <typename Op>
  Value Apply(Value a, uint32_t b) {
    return Op::create(b_, a, Number(b));
  }
  Value IfBelow(Value a, uint32_t limit, Value then, Value otherwise) {
    return arith::SelectOp::create(
        b_, arith::CmpIOp::create(b_, arith::CmpIPredicate::ult, a, Number(limit)), then,
        otherwise);
  }
  Value AsBits(Value number) {
    return arith::BitcastOp::create(b_, b_.getIntegerType(number.getType().getIntOrFloatBitWidth()),
                                    number);
  }
  Value AsFloat(Value bits) { return arith::BitcastOp::create(b_, b_.getF32Type(), bits); }
  Value Word(Value bits) { return arith::ExtUIOp::create(b_, b_.getI32Type(), bits); }
  Value Call(mlir::Type result, const llvm::Twine& name, mlir::ValueRange arguments) {
    return mlir::LLVM::CallIntrinsicOp::create(b_, result, b_.getStringAttr("llvm.nvvm." + name),
                                               arguments)
        .getResult(0);
  }
  mlir::VectorType HalfPair() { return mlir::VectorType::get({2}, b_.getF16Type()); }

  // Between floats of 16 bits and more, by way of f32.
  Value Resize(Value number, mlir::Type to) {
    if (number.getType() == to) return number;
    if (!number.getType().isF32()) number = arith::ExtFOp::create(b_, b_.getF32Type(), number);
    if (to.isF32()) return number;
    return to.getIntOrFloatBitWidth() > 32 ? Value(arith::ExtFOp::create(b_, to, number))
                                           : arith::TruncFOp::create(b_, to, number);
  }

  // An f64 is rounded to odd, after which the second rounding gives what a single one would.
  Value ToF32(Value number) {
    if (!number.getType().isF64()) return Resize(number, b_.getF32Type());
    const Value cut = Call(b_.getF32Type(), "d2f.rz", number);
    const Value inexact =
        arith::CmpFOp::create(b_, arith::CmpFPredicate::ONE, Resize(cut, number.getType()), number);
    return AsFloat(Apply<arith::OrIOp>(AsBits(cut), Word(inexact)));
  }

  Pair Narrow(mlir::Type to, Pair pair) {
    const NarrowType type = *NarrowTypeOf(to);
    if (in_hardware_) {
      const char* suffix = type.bits == 8 ? "x2.rn" : "x2.rn.satfinite";
      // The instruction's first operand goes to the upper half.
      const Value both =
          Word(pair[0].getType().isF16() && type.bits == 8
                   ? Call(b_.getI16Type(), llvm::Twine("f16x2.to.") + type.name + suffix,
                          Value(mlir::vector::FromElementsOp::create(b_, HalfPair(), pair)))
                   : Call(b_.getI16Type(), llvm::Twine("ff.to.") + type.name + suffix,
                          {ToF32(pair[1]), ToF32(pair[0])}));
      pair = {both, Apply<arith::ShRUIOp>(both, SlotBits(type))};
    } else {
      pair = {EncodeFp8(type, ToF32(pair[0])), EncodeFp8(type, ToF32(pair[1]))};
    }
    for (Value& code : pair)
      code = arith::BitcastOp::create(
          b_, to, arith::TruncIOp::create(b_, b_.getIntegerType(type.bits), code));
    return pair;
  }

  // To f16 or f32, which both hold every narrow value.
  Pair Widen(const NarrowType& type, Pair pair) {
    for (Value& code : pair) code = Word(AsBits(code));
    if (!in_hardware_) return {DecodeFp8(type, pair[0]), DecodeFp8(type, pair[1])};
    const Value both = Apply<arith::OrIOp>(pair[0], Apply<arith::ShLIOp>(pair[1], SlotBits(type)));
    const Value halves = Call(HalfPair(), llvm::Twine(type.name) + "x2.to.f16x2.rn",
                              Value(arith::TruncIOp::create(b_, b_.getI16Type(), both)));
    auto elements = mlir::vector::ToElementsOp::create(b_, halves);
    return {elements.getResult(0), elements.getResult(1)};
  }

  static uint32_t SlotBits(const NarrowType& type) { return type.bits == 4 ? 4 : 8; }

  // The bits that the hardware gives, also for NaN, which loses its sign.
  Value EncodeFp8(const NarrowType& type, Value number) {
    const uint32_t dropped = kMantissaBits - type.mantissa_bits;
    const uint32_t rebias = kBias - type.bias;
    const Value bits = AsBits(number);
    const Value size = Apply<arith::AndIOp>(bits, 0x7fffffff);
    // Just under a half, and one more where the result would be odd, carries as rounding must.
    const Value odd = Apply<arith::AndIOp>(Apply<arith::ShRUIOp>(size, dropped), 1);
    const Value carried =
        Apply<arith::AddIOp>(Apply<arith::AddIOp>(size, (1U << (dropped - 1)) - 1), odd);
    const Value normal =
        Apply<arith::SubIOp>(Apply<arith::ShRUIOp>(carried, dropped), rebias << type.mantissa_bits);
    // The last place of this number is worth one subnormal, so an addition rounds to them.
    const uint32_t scale = (rebias + 1 + dropped) << kMantissaBits;
    const Value subnormal = Apply<arith::SubIOp>(
        AsBits(Apply<arith::AddFOp>(AsFloat(size), AsFloat(Number(scale)))), scale);
    const Value code = Apply<arith::MinUIOp>(
        IfBelow(size, (rebias + 1) << kMantissaBits, subnormal, normal), type.largest);
    const Value sign = Apply<arith::AndIOp>(Apply<arith::ShRUIOp>(bits, 24), 0x80);
    return IfBelow(size, kInfinity + 1, Apply<arith::OrIOp>(code, sign), Number(0x7f));
  }

  Value DecodeFp8(const NarrowType& type, Value code) {
    const uint32_t rebias = kBias - type.bias;
    const Value size = Apply<arith::AndIOp>(code, 0x7f);
    const Value normal = Apply<arith::AddIOp>(
        Apply<arith::ShLIOp>(size, kMantissaBits - type.mantissa_bits), rebias << kMantissaBits);
    const Value unit = AsFloat(Number((rebias + 1 - type.mantissa_bits) << kMantissaBits));
    const Value subnormal =
        AsBits(Apply<arith::MulFOp>(arith::UIToFPOp::create(b_, b_.getF32Type(), size), unit));
    Value bits = IfBelow(size, 1U << type.mantissa_bits, subnormal, normal);
    bits = IfBelow(size, type.largest + 1, bits, Number(kInfinity));
    bits = Apply<arith::OrIOp>(bits, Apply<arith::ShLIOp>(Apply<arith::AndIOp>(code, 0x80), 24));
    // After the largest value comes infinity in E5M2, and NaN in E4M3.
    return AsFloat(IfBelow(size, std::min(type.largest + 2, 0x7fU), bits, Number(0x7fffffff)));
  }

  mlir::Operation* const op_;
  mlir::ImplicitLocOpBuilder b_;
  const bool in_hardware_;
};

// Why the operation cannot be lowered, or null if it can.
const char* Obstacle(mlir::Operation* op) {
  if (!llvm::isa<arith::TruncFOp, arith::ExtFOp>(op))
    return "floats of under 16 bits can only be moved and converted; widen them with arith.extf";
  for (const mlir::Type each : {op->getOperand(0).getType(), op->getResult(0).getType()}) {
    const mlir::Type type = mlir::getElementTypeOrSelf(each);
    if (llvm::isa<mlir::TensorType>(each) ||
        !(NarrowTypeOf(type) || type.isF16() || type.isBF16() || type.isF32() || type.isF64()))
      return "conversions are between f64, f32, f16, bf16, f8E4M3FN, f8E5M2, f6E2M3FN, f6E3M2FN "
             "and f4E2M1FN";
  }
  auto truncation = llvm::dyn_cast<arith::TruncFOp>(op);
  const auto nearest = arith::RoundingMode::to_nearest_even;
  if (truncation && truncation.getRoundingmode().value_or(nearest) != nearest)
    return "it can only round to_nearest_even";
  return nullptr;
}

}  // namespace

bool LowerNarrowFloats(mlir::ModuleOp module, const CodeSettings& settings) {
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    if (!Computes(op) || (llvm::none_of(op->getOperandTypes(), IsNarrowFloat) &&
                          llvm::none_of(op->getResultTypes(), IsNarrowFloat)))
      return;
    if (const char* obstacle = Obstacle(op)) {
      op->emitError() << "nothing lowers '" << op->getName() << "' from " << op->getOperandTypes()
                      << " to " << op->getResultTypes() << ": " << obstacle;
      good = false;
    } else {
      // CheckLegality has refused 4 and 6 bits where the hardware lacks them.
      Conversion(op, settings.target.number() >= kFirstWithFp8).Run();
    }
  });
  return good;
}

}  // namespace cubinet
