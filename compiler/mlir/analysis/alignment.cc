#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/LoopLikeInterface.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/attributes.h"

namespace cubinet {
namespace {

namespace memref = mlir::memref;
using llvm::dyn_cast_or_null;

// Deeper expressions count as unknown, which bounds the stack.
constexpr int kMaxDepth = 200;
// What the stock lowering declares.
constexpr uint64_t kDynamicSharedAlignment = 16;

Congruence Reduced(uint64_t modulus, uint64_t remainder) {
  modulus = std::clamp<uint64_t>(modulus & -modulus, 1, Congruence::kMaxModulus);
  return {modulus, remainder % modulus};
}

Congruence operator*(Congruence a, Congruence b) {
  return Reduced(std::min(a.modulus * b.Alignment(), b.modulus * a.Alignment()),
                 a.remainder * b.remainder);
}

Congruence Either(Congruence a, Congruence b) {
  return Reduced(Reduced(std::min(a.modulus, b.modulus), a.remainder - b.remainder).Alignment(),
                 a.remainder);
}

// Kernels' arguments and workgroup attributions may state one.
uint64_t StatedAlignment(mlir::BlockArgument argument) {
  auto function = llvm::dyn_cast<mlir::FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function || !argument.getOwner()->isEntryBlock()) return 1;
  const unsigned index = argument.getArgNumber();
  if (index < function.getNumArguments())
    return NumberIn(function.getArgAttr(index, "llvm.align"), 1);
  auto kernel = llvm::cast<mlir::gpu::GPUFuncOp>(*function);
  return IsShared(argument.getType())
             ? NumberIn(kernel.getWorkgroupAttributionAttr(index - function.getNumArguments(),
                                                           "llvm.align"),
                        1)
             : 1;
}

uint64_t AlignmentOfGlobal(mlir::Operation* user, mlir::SymbolRefAttr name) {
  mlir::Operation* global = mlir::SymbolTable::lookupNearestSymbolFrom(user, name);
  return global == nullptr ? 1 : NumberIn(global->getAttr("alignment"), 1);
}

Congruence OfIndex(AlignmentAnalysis& alignments, mlir::OpFoldResult index) {
  const std::optional<int64_t> constant = mlir::getConstantIntValue(index);
  return constant ? Congruence::Exactly(*constant) : alignments.Of(llvm::cast<mlir::Value>(index));
}

// Of a dimension's stride, in elements.
Congruence StrideOf(AlignmentAnalysis& alignments, mlir::Value value, size_t axis) {
  llvm::SmallVector<int64_t> strides;
  int64_t offset = 0;
  const auto type = llvm::cast<mlir::MemRefType>(value.getType());
  if (mlir::failed(type.getStridesAndOffset(strides, offset))) return {};
  if (!mlir::ShapedType::isDynamic(strides[axis])) return Congruence::Exactly(strides[axis]);
  if (auto cast = value.getDefiningOp<memref::ReinterpretCastOp>())
    return cast.isDynamicStride(axis) ? alignments.Of(cast.getDynamicStride(axis))
                                      : Congruence::Exactly(cast.getStaticStride(axis));
  if (auto part = value.getDefiningOp<memref::SubViewOp>();
      part && part.getSourceType().getRank() == type.getRank())
    return StrideOf(alignments, part.getSource(), axis) *
           OfIndex(alignments, part.getMixedStrides()[axis]);
  if (!type.getLayout().isIdentity()) return {};
  Congruence stride = Congruence::Exactly(1);
  for (const int64_t size : type.getShape().drop_front(axis + 1))
    stride = stride * (mlir::ShapedType::isDynamic(size) ? Congruence() : Congruence::Exactly(size));
  return stride;
}

Congruence ElementBytes(mlir::Value value) {
  const std::optional<uint64_t> bytes =
      BytesOf(llvm::cast<mlir::BaseMemRefType>(value.getType()).getElementType(),
              value.getParentBlock()->getParentOp());
  return bytes ? Congruence::Exactly(*bytes) : Congruence();
}

bool HasNoOffset(mlir::Value value) {
  auto type = llvm::dyn_cast<mlir::MemRefType>(value.getType());
  llvm::SmallVector<int64_t> strides;
  int64_t offset = 0;
  return type && mlir::succeeded(type.getStridesAndOffset(strides, offset)) && offset == 0;
}

}  // namespace

Congruence operator+(Congruence a, Congruence b) {
  return Reduced(std::min(a.modulus, b.modulus), a.remainder + b.remainder);
}

Congruence AlignmentAnalysis::Of(mlir::Value value) {
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  if (depth_ == kMaxDepth) return {};
  // Unreachable code may use its own result.
  known_[value] = {};
  ++depth_;
  const mlir::Type type = value.getType();
  Congruence residue;
  if (llvm::isa<mlir::BaseMemRefType>(type)) residue = OfMemref(value);
  if (llvm::isa<mlir::LLVM::LLVMPointerType>(type)) residue = OfPointer(value);
  if (type.isIntOrIndex()) residue = OfInteger(value);
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 32)
    residue = Reduced(std::min(residue.modulus, uint64_t{1} << type.getIntOrFloatBitWidth()),
                      residue.remainder);
  --depth_;
  return known_[value] = residue;
}

Congruence AlignmentAnalysis::OfOffset(mlir::Value memref, llvm::ArrayRef<mlir::OpFoldResult> indices) {
  Congruence elements = Congruence::Exactly(0);
  for (const auto [axis, index] : llvm::enumerate(indices))
    elements = elements + OfIndex(*this, index) * StrideOf(*this, memref, axis);
  return elements * ElementBytes(memref);
}

Congruence AlignmentAnalysis::OfInteger(mlir::Value value) {
  if (llvm::APInt constant; mlir::matchPattern(value, mlir::m_ConstantInt(&constant)))
    return Congruence::Exactly(constant.sextOrTrunc(64).getSExtValue());
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) {
    auto loop = llvm::dyn_cast<mlir::LoopLikeOpInterface>(value.getParentBlock()->getParentOp());
    if (!loop || loop.getSingleInductionVar() != value || !loop.getSingleLowerBound() ||
        !loop.getSingleStep())
      return {};
    return OfIndex(*this, *loop.getSingleLowerBound()) +
           OfIndex(*this, *loop.getSingleStep()) * Congruence();
  }
  if (llvm::isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return HasNoOffset(op->getOperand(0)) ? Of(op->getOperand(0)) : Congruence();
  // These three dialects name their operations alike.
  if (!llvm::is_contained({"arith", "index", "llvm"}, op->getName().getDialectNamespace()))
    return {};
  const auto is = [name =
                       op->getName().stripDialect()](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(names, name);
  };
  const auto operand = [&](unsigned index) { return Of(op->getOperand(index)); };
  if (is({"index_cast", "index_castui", "casts", "castu", "extsi", "extui", "trunci", "sext",
          "zext", "trunc", "ptrtoint"}))
    return operand(0);
  if (is({"addi", "add"})) return operand(0) + operand(1);
  if (is({"subi", "sub"})) return operand(0) + operand(1) * Congruence::Exactly(-1);
  if (is({"muli", "mul"})) return operand(0) * operand(1);
  if (is({"remsi", "remui", "rems", "remu", "srem", "urem"}))
    return operand(0) + operand(1) * Congruence();
  if (is({"andi", "and"})) return {std::max(operand(0).Alignment(), operand(1).Alignment())};
  if (is({"ori", "or", "xori", "xor"}))
    return {std::min(operand(0).Alignment(), operand(1).Alignment())};
  if (is({"minsi", "minui", "maxsi", "maxui"})) return Either(operand(0), operand(1));
  if (is({"select"})) return Either(operand(1), operand(2));
  if (!is({"shli", "shl"})) return {};
  const Congruence shift = operand(1);
  return operand(0) * (shift.modulus >= 64 && shift.remainder < 32
                           ? Congruence::Exactly(int64_t{1} << shift.remainder)
                           : Congruence());
}

Congruence AlignmentAnalysis::OfMemref(mlir::Value value) {
  mlir::Type element = llvm::cast<mlir::BaseMemRefType>(value.getType()).getElementType();
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(element)) element = complex.getElementType();
  const auto aligned = [&](uint64_t bytes) {
    return Reduced(std::max(bytes, element.isIntOrIndexOrFloat()
                                       ? *BytesOf(element, value.getParentBlock()->getParentOp())
                                       : 1),
                   0);
  };
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr)
    return aligned(HasNoOffset(value) ? StatedAlignment(llvm::cast<mlir::BlockArgument>(value))
                                      : 1);
  if (auto assume = llvm::dyn_cast<memref::AssumeAlignmentOp>(op)) {
    const Congruence before = Of(assume.getMemref());
    return before.modulus >= assume.getAlignment() ? before : aligned(assume.getAlignment());
  }
  if (llvm::isa<memref::AllocOp, memref::AllocaOp>(op))
    return aligned(NumberIn(op->getAttr("alignment"), 1));
  if (auto global = llvm::dyn_cast<memref::GetGlobalOp>(op))
    return aligned(AlignmentOfGlobal(op, global.getNameAttr()));
  if (llvm::isa<mlir::gpu::DynamicSharedMemoryOp>(op))
    return aligned(
        NumberIn(op->getParentOfType<mlir::gpu::GPUModuleOp>()->getAttr(kSharedAlignmentAttribute),
                 kDynamicSharedAlignment));
  if (auto view = llvm::dyn_cast<memref::ViewOp>(op)) {
    const Congruence start = Of(view.getSource()) + Of(view.getByteShift());
    return start.modulus >= aligned(1).modulus ? start : aligned(1);
  }
  if (auto part = llvm::dyn_cast<memref::SubViewOp>(op))
    return Of(part.getSource()) + OfOffset(part.getSource(), part.getMixedOffsets());
  if (auto cast = llvm::dyn_cast<memref::ReinterpretCastOp>(op);
      cast && HasNoOffset(cast.getSource()))
    return Of(cast.getSource()) + OfIndex(*this, cast.getMixedOffsets()[0]) * ElementBytes(value);
  if (llvm::isa<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp,
                memref::MemorySpaceCastOp, memref::TransposeOp>(op))
    return Of(op->getOperand(0));
  if (llvm::isa<mlir::arith::SelectOp>(op))
    return Either(Of(op->getOperand(1)), Of(op->getOperand(2)));
  return aligned(1);
}

Congruence AlignmentAnalysis::OfPointer(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (llvm::isa_and_nonnull<mlir::LLVM::AddrSpaceCastOp, mlir::LLVM::IntToPtrOp>(op))
    return Of(op->getOperand(0));
  if (auto address = dyn_cast_or_null<mlir::LLVM::AddressOfOp>(op))
    return Reduced(AlignmentOfGlobal(op, address.getGlobalNameAttr()), 0);
  auto step = dyn_cast_or_null<mlir::LLVM::GEPOp>(op);
  if (!step) return {};
  Congruence address = Of(step.getBase());
  mlir::Type type = step.getElemType();
  for (const auto index : step.getIndices()) {
    if (!type || llvm::isa<mlir::LLVM::LLVMStructType>(type)) return {};
    auto constant = llvm::dyn_cast<mlir::IntegerAttr>(index);
    const Congruence count =
        constant ? Congruence::Exactly(constant.getInt()) : Of(llvm::cast<mlir::Value>(index));
    const uint64_t bytes = BytesOf(type, op).value_or(
        mlir::DataLayout::closest(op).getTypeSize(type).getKnownMinValue());
    address = address + count * Congruence::Exactly(bytes);
    auto array = llvm::dyn_cast<mlir::LLVM::LLVMArrayType>(type);
    type = array ? array.getElementType() : nullptr;
  }
  return address;
}

}  // namespace cubinet
