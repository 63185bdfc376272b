#include "compiler/mlir/analysis/alignment.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/LoopLikeInterface.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"

namespace cubinet {
namespace {

namespace memref = mlir::memref;
using llvm::dyn_cast_or_null;

// Deeper expressions count as unknown, which bounds the stack.
constexpr int kMaxDepth = 200;
// The stock lowering declares the dynamic shared memory with this alignment.
constexpr uint64_t kDynamicSharedAlignment = 16;

// Keeps the largest power of two that divides `modulus`. Only such a modulus survives the wrapping
// of integers.
Congruence Reduced(uint64_t modulus, uint64_t remainder) {
  modulus = std::clamp<uint64_t>(modulus & -modulus, 1, Congruence::kMaxModulus);
  return {modulus, remainder % modulus};
}

Congruence operator*(Congruence a, Congruence b) {
  return Reduced(std::min(a.modulus * b.Alignment(), b.modulus * a.Alignment()),
                 a.remainder * b.remainder);
}

// What holds for a number that is one of the two.
Congruence Either(Congruence a, Congruence b) {
  return Reduced(Reduced(std::min(a.modulus, b.modulus), a.remainder - b.remainder).Alignment(),
                 a.remainder);
}

// The llvm.align of a function's argument or of a workgroup attribution, or else 1.
uint64_t StatedAlignment(mlir::BlockArgument argument) {
  auto function = llvm::dyn_cast<mlir::FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function || !argument.getOwner()->isEntryBlock()) return 1;
  const unsigned index = argument.getArgNumber();
  if (index < function.getNumArguments())
    return NumberIn(function.getArgAttr(index, "llvm.align"), 1);
  auto kernel = llvm::cast<mlir::gpu::GPUFuncOp>(*function);
  if (!IsShared(argument.getType())) return 1;
  const unsigned attribution = index - function.getNumArguments();
  return NumberIn(kernel.getWorkgroupAttributionAttr(attribution, "llvm.align"), 1);
}

uint64_t AlignmentOfGlobal(mlir::Operation* user, mlir::SymbolRefAttr name) {
  mlir::Operation* global = mlir::SymbolTable::lookupNearestSymbolFrom(user, name);
  return global == nullptr ? 1 : NumberIn(global->getAttr("alignment"), 1);
}

Congruence OfIndex(AlignmentAnalysis& alignments, mlir::OpFoldResult index) {
  const std::optional<int64_t> constant = mlir::getConstantIntValue(index);
  return constant ? Congruence::Exactly(*constant) : alignments.Of(llvm::cast<mlir::Value>(index));
}

// What is known of a dimension's stride, in elements.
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
    stride =
        stride * (mlir::ShapedType::isDynamic(size) ? Congruence() : Congruence::Exactly(size));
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

// A declaration must promise no more than the definition gives.
bool RaiseAlignmentOfGlobal(mlir::Operation* global, uint64_t bytes) {
  llvm::SmallVector<mlir::Operation*> all = NamesakesOf(global);
  all.push_back(global);
  if (!IsDynamicShared(global) && llvm::all_of(all, IsDeclaration)) return false;
  for (mlir::Operation* each : all) RaiseNumber(each, "alignment", bytes);
  return true;
}

}  // namespace

Congruence operator+(Congruence a, Congruence b) {
  return Reduced(std::min(a.modulus, b.modulus), a.remainder + b.remainder);
}

Congruence AlignmentAnalysis::Of(mlir::Value value) {
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  if (depth_ == kMaxDepth) return {};
  // Unreachable code may use its own result, and this entry ends that recursion.
  known_[value] = {};
  ++depth_;
  const mlir::Type type = value.getType();
  Congruence congruence;
  if (llvm::isa<mlir::BaseMemRefType>(type)) congruence = OfMemref(value);
  if (llvm::isa<mlir::LLVM::LLVMPointerType>(type)) congruence = OfPointer(value);
  if (type.isIntOrIndex()) congruence = OfInteger(value);
  // A narrow integer wraps around, so nothing is known beyond its own bits.
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 32)
    congruence = Reduced(std::min(congruence.modulus, uint64_t{1} << type.getIntOrFloatBitWidth()),
                         congruence.remainder);
  --depth_;
  known_[value] = congruence;
  return congruence;
}

Congruence AlignmentAnalysis::OfOffset(mlir::Value memref,
                                       llvm::ArrayRef<mlir::OpFoldResult> indices) {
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
    // A loop's counter is its lower bound plus an unknown number of steps.
    return OfIndex(*this, *loop.getSingleLowerBound()) +
           OfIndex(*this, *loop.getSingleStep()) * Congruence();
  }
  if (llvm::isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return HasNoOffset(op->getOperand(0)) ? Of(op->getOperand(0)) : Congruence();
  // These three dialects name their operations alike.
  if (!llvm::is_contained({"arith", "index", "llvm"}, op->getName().getDialectNamespace()))
    return {};
  const llvm::StringRef name = op->getName().stripDialect();
  const auto is = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(names, name);
  };
  const auto operand = [&](unsigned index) { return Of(op->getOperand(index)); };
  if (is({"index_cast", "index_castui", "casts", "castu", "extsi", "extui", "trunci", "sext",
          "zext", "trunc", "ptrtoint"}))
    return operand(0);
  if (is({"addi", "add"})) return operand(0) + operand(1);
  if (is({"subi", "sub"})) return operand(0) + operand(1) * Congruence::Exactly(-1);
  if (is({"muli", "mul"})) return operand(0) * operand(1);
  // A remainder is the dividend plus an unknown multiple of the divisor.
  if (is({"remsi", "remui", "rems", "remu", "srem", "urem"}))
    return operand(0) + operand(1) * Congruence();
  if (is({"andi", "and"})) return {std::max(operand(0).Alignment(), operand(1).Alignment())};
  if (is({"ori", "or", "xori", "xor"}))
    return {std::min(operand(0).Alignment(), operand(1).Alignment())};
  if (is({"minsi", "minui", "maxsi", "maxui"})) return Either(operand(0), operand(1));
  if (is({"select"})) return Either(operand(1), operand(2));
  if (!is({"shli", "shl"})) return {};
  const Congruence shift = operand(1);
  // A valid shift is under 64, so it is known exactly if it is known modulo 64.
  const bool is_known = shift.modulus >= 64 && shift.remainder < 32;
  const Congruence factor =
      is_known ? Congruence::Exactly(int64_t{1} << shift.remainder) : Congruence();
  return operand(0) * factor;
}

Congruence AlignmentAnalysis::OfMemref(mlir::Value value) {
  mlir::Type element = llvm::cast<mlir::BaseMemRefType>(value.getType()).getElementType();
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(element)) element = complex.getElementType();
  const auto aligned = [&](uint64_t bytes) {
    // A memref of scalars is always aligned to their size.
    if (element.isIntOrIndexOrFloat())
      bytes = std::max(bytes, *BytesOf(element, value.getParentBlock()->getParentOp()));
    return Reduced(bytes, 0);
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

bool RaiseAlignment(mlir::Value buffer, uint64_t bytes) {
  mlir::Operation* op = buffer.getDefiningOp();
  if (op == nullptr) {
    const auto argument = llvm::cast<mlir::BlockArgument>(buffer);
    auto kernel = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(argument.getOwner()->getParentOp());
    if (!kernel || !llvm::is_contained(kernel.getWorkgroupAttributions(), argument)) return false;
    const unsigned index = argument.getArgNumber() - kernel.getFirstWorkgroupAttributionIndex();
    const uint64_t stated = NumberIn(kernel.getWorkgroupAttributionAttr(index, "llvm.align"), 0);
    kernel.setWorkgroupAttributionAttr(
        index, "llvm.align", mlir::Builder(kernel).getI64IntegerAttr(std::max(stated, bytes)));
    return true;
  }
  if (llvm::isa<mlir::gpu::DynamicSharedMemoryOp>(op)) {
    RaiseNumber(op->getParentOfType<mlir::gpu::GPUModuleOp>(), kSharedAlignmentAttribute, bytes);
    return true;
  }
  if (IsOneOf(op, {"memref.get_global", "llvm.mlir.addressof"})) {
    const char* attribute = IsOneOf(op, {"memref.get_global"}) ? "name" : "global_name";
    op = mlir::SymbolTable::lookupNearestSymbolFrom(
        op, op->getAttrOfType<mlir::SymbolRefAttr>(attribute));
  }
  if (IsOneOf(op, {"memref.global", "llvm.mlir.global"})) return RaiseAlignmentOfGlobal(op, bytes);
  if (!IsOneOf(op, {"memref.alloc", "memref.alloca"})) return false;
  RaiseNumber(op, "alignment", bytes);
  return true;
}

}  // namespace cubinet
