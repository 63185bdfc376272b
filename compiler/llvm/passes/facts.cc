#include "compiler/llvm/passes/facts.h"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/LoopLikeInterface.h>
#include <mlir/Interfaces/ViewLikeInterface.h>

#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

constexpr int kSharedAddressSpace = 3;

bool StartsAsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> starts) {
  return llvm::any_of(starts, [&](llvm::StringRef start) {
    return op->getName().getStringRef().starts_with(start);
  });
}

void RaiseNumber(mlir::Operation* op, llvm::StringRef name, uint64_t number) {
  auto known = op->getAttrOfType<mlir::IntegerAttr>(name);
  if (!known || known.getValue().ult(number))
    op->setAttr(name, mlir::Builder(op).getI64IntegerAttr(number));
}

// Adds to `pending` what decides how often `op` is reached. False if that is not known.
bool AddControl(mlir::Operation* op, llvm::SmallVector<mlir::Value>& pending) {
  for (; op->getBlock()->isEntryBlock(); op = op->getParentOp()) {
    mlir::Operation* parent = op->getParentOp();
    if (llvm::isa<mlir::FunctionOpInterface>(parent)) return IsKernel(parent);
    if (!IsOneOf(parent, {"scf.for", "scf.if", "scf.index_switch"}) ||
        parent->hasAttr(kElectAttribute))
      return false;
    llvm::append_range(pending,
                       parent->getOperands().take_front(IsOneOf(parent, {"scf.for"}) ? 3 : 1));
  }
  return false;
}

// Adds to `pending` what `value` is computed from. False if it may differ although those do not.
bool AddInputs(mlir::Value value, llvm::SmallVector<mlir::Value>& pending) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) {
    const auto argument = llvm::cast<mlir::BlockArgument>(value);
    op = argument.getOwner()->getParentOp();
    if (IsKernel(op))
      return argument.getOwner()->isEntryBlock() &&
             (argument.getArgNumber() <
              llvm::cast<mlir::FunctionOpInterface>(op).getNumArguments());
    if (!IsOneOf(op, {"scf.for"}) || argument.getArgNumber() != 0) return false;
    llvm::append_range(pending, op->getOperands().take_front(3));
    return true;
  }
  llvm::append_range(pending, op->getOperands());
  // Threads that read one address agree, unless they race. Only kernels' arguments get here.
  if (IsOneOf(op, {"memref.load", "vector.load"})) return true;
  return op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op) &&
         StartsAsOneOf(
             op, {"affine.", "arith.", "index.", "math.", "memref.", "vector.", "gpu.block_dim",
                  "gpu.block_id", "gpu.cluster_", "gpu.grid_dim", "nvvm.read.ptx.sreg.ctaid",
                  "nvvm.read.ptx.sreg.nctaid", "nvvm.read.ptx.sreg.ntid"});
}

bool AreUniform(llvm::SmallVector<mlir::Value> pending) {
  for (llvm::DenseSet<mlir::Value> seen; !pending.empty();) {
    const mlir::Value value = pending.pop_back_val();
    if (seen.insert(value).second && !AddInputs(value, pending)) return false;
  }
  return true;
}

}  // namespace

bool IsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> names) {
  return op != nullptr && llvm::is_contained(names, op->getName().getStringRef());
}

uint64_t NumberIn(mlir::Attribute attribute, uint64_t otherwise) {
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(attribute);
  return number ? number.getInt() : otherwise;
}

bool IsKernel(mlir::Operation* op) {
  auto function = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(op);
  return function ? function.isKernel() : op->hasAttr("nvvm.kernel");
}

bool IsShared(mlir::Type type) {
  auto memref = llvm::dyn_cast<mlir::MemRefType>(type);
  if (!memref) return false;
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(memref.getMemorySpace());
  return number ? number.getInt() == kSharedAddressSpace
                : mlir::gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(memref);
}

bool IsDynamicShared(mlir::Operation* global) {
  if (IsOneOf(global, {"memref.global"})) {
    const auto type =
        llvm::cast<mlir::MemRefType>(global->getAttrOfType<mlir::TypeAttr>("type").getValue());
    return IsShared(type) && type.getNumElements() == 0;
  }
  auto variable = llvm::dyn_cast_or_null<mlir::LLVM::GlobalOp>(global);
  auto array = variable ? llvm::dyn_cast<mlir::LLVM::LLVMArrayType>(variable.getType()) : nullptr;
  return array && array.getNumElements() == 0 && variable.getAddrSpace() == kSharedAddressSpace;
}

bool IsNarrowFloat(mlir::Type type) {
  auto element = llvm::dyn_cast<mlir::FloatType>(mlir::getElementTypeOrSelf(type));
  return element && element.getWidth() < 16 && !llvm::isa<mlir::BaseMemRefType>(type);
}

std::optional<uint64_t> BytesOf(mlir::Type element) {
  auto vector = llvm::dyn_cast<mlir::VectorType>(element);
  const mlir::Type scalar = vector ? vector.getElementType() : element;
  if (!scalar.isIntOrIndexOrFloat()) return std::nullopt;
  const uint64_t row = vector && vector.getRank() > 0 ? vector.getShape().back() : 1;
  const uint64_t bits = scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
  return llvm::PowerOf2Ceil(llvm::divideCeil(row * bits, 8)) *
         (vector ? vector.getNumElements() / row : 1);
}

std::optional<uint64_t> BytesOf(mlir::MemRefType type, mlir::ValueRange sizes) {
  std::optional<uint64_t> bytes = BytesOf(type.getElementType());
  auto dynamic = sizes.begin();
  for (const int64_t size : type.getShape()) {
    const std::optional<int64_t> known =
        mlir::ShapedType::isDynamic(size) ? mlir::getConstantIntValue(*dynamic++) : size;
    if (!known || !bytes) return std::nullopt;
    bytes = llvm::SaturatingMultiply<uint64_t>(*bytes, *known);
  }
  return bytes;
}

llvm::SetVector<mlir::Operation*> Reachable(mlir::Operation* function) {
  llvm::SetVector<mlir::Operation*> found;
  found.insert(function);
  for (size_t i = 0; i < found.size(); ++i) {
    found[i]->walk([&](mlir::Operation* op) {
      op->getAttrDictionary().walk([&](mlir::FlatSymbolRefAttr name) {
        if (auto callee =
                mlir::SymbolTable::lookupNearestSymbolFrom<mlir::FunctionOpInterface>(op, name))
          found.insert(callee);
      });
    });
  }
  return found;
}

mlir::Value BufferOf(mlir::Value value) {
  for (llvm::DenseSet<mlir::Value> seen; seen.insert(value).second;) {
    mlir::Operation* op = value.getDefiningOp();
    if (llvm::isa_and_nonnull<mlir::ViewLikeOpInterface>(op) ||
        IsOneOf(op, {"arith.index_cast", "arith.index_castui", "llvm.inttoptr",
                     "memref.extract_aligned_pointer_as_index", "memref.transpose"}))
      value = op->getOperand(0);
  }
  return value;
}

bool Escapes(mlir::Value buffer) {
  llvm::SetVector<mlir::Value> aliases(&buffer, &buffer + 1);
  for (size_t i = 0; i < aliases.size(); ++i) {
    for (mlir::OpOperand& use : aliases[i].getUses()) {
      mlir::Operation* user = use.getOwner();
      if (user->hasTrait<mlir::OpTrait::IsTerminator>() ||
          (IsOneOf(user, {"memref.store"}) && use.getOperandNumber() == 0))
        return true;
      for (const mlir::Value result : user->getResults()) {
        if (llvm::isa<mlir::BaseMemRefType>(result.getType())) aliases.insert(result);
      }
    }
  }
  return false;
}

bool RaiseAlignment(mlir::Value buffer, uint64_t bytes) {
  mlir::Operation* op = buffer.getDefiningOp();
  if (op == nullptr) {
    const auto argument = llvm::cast<mlir::BlockArgument>(buffer);
    auto kernel = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(argument.getOwner()->getParentOp());
    if (!kernel || !llvm::is_contained(kernel.getWorkgroupAttributions(), argument)) return false;
    const unsigned index = argument.getArgNumber() - kernel.getFirstWorkgroupAttributionIndex();
    auto known = llvm::dyn_cast_or_null<mlir::IntegerAttr>(
        kernel.getWorkgroupAttributionAttr(index, "llvm.align"));
    if (!known || known.getValue().ult(bytes))
      kernel.setWorkgroupAttributionAttr(index, "llvm.align",
                                         mlir::Builder(kernel).getI64IntegerAttr(bytes));
    return true;
  }
  if (llvm::isa<mlir::gpu::DynamicSharedMemoryOp>(op)) {
    RaiseNumber(op->getParentOfType<mlir::gpu::GPUModuleOp>(), kSharedAlignmentAttribute, bytes);
    return true;
  }
  if (IsOneOf(op, {"memref.get_global", "llvm.mlir.addressof"})) {
    op = mlir::SymbolTable::lookupNearestSymbolFrom(
        op, op->getAttrOfType<mlir::SymbolRefAttr>(
                IsOneOf(op, {"memref.get_global"}) ? "name" : "global_name"));
  }
  if (!IsOneOf(op, {"memref.alloc", "memref.alloca", "memref.global", "llvm.mlir.global"}))
    return false;
  RaiseNumber(op, "alignment", bytes);
  return true;
}

bool IsUniform(mlir::Value value) { return AreUniform({value}); }

bool RunsUniformly(mlir::Operation* op) {
  llvm::SmallVector<mlir::Value> conditions;
  return AddControl(op, conditions) && AreUniform(conditions);
}

}  // namespace cubinet
