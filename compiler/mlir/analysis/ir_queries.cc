#include "compiler/mlir/analysis/ir_queries.h"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/DataLayoutInterfaces.h>

namespace cubinet {
namespace {

constexpr int kSharedAddressSpace = 3;

}  // namespace

bool IsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> names) {
  return op != nullptr && llvm::is_contained(names, op->getName().getStringRef());
}

uint64_t NumberIn(mlir::Attribute attribute, uint64_t otherwise) {
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(attribute);
  return number ? number.getValue().getLimitedValue() : otherwise;
}

void RaiseNumber(mlir::Operation* op, llvm::StringRef name, uint64_t number) {
  const uint64_t larger = std::max(NumberIn(op->getAttr(name), 0), number);
  op->setAttr(name, mlir::Builder(op).getI64IntegerAttr(larger));
}

bool IsKernel(mlir::Operation* op) {
  auto function = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(op);
  return function ? function.isKernel() : op->hasAttr("nvvm.kernel");
}

bool IsBranch(mlir::Operation* op) { return IsOneOf(op, {"scf.if", "scf.index_switch"}); }

bool Computes(mlir::Operation* op) {
  if (IsOneOf(op, {"arith.bitcast", "arith.constant", "arith.select"})) return false;
  return llvm::is_contained({"arith", "math"}, op->getName().getDialectNamespace()) ||
         IsOneOf(op, {"gpu.all_reduce", "gpu.subgroup_reduce", "memref.atomic_rmw",
                      "vector.contract", "vector.fma", "vector.multi_reduction",
                      "vector.outerproduct", "vector.reduction", "vector.scan"});
}

bool IsDeclaration(mlir::Operation* op) {
  if (auto function = llvm::dyn_cast<mlir::FunctionOpInterface>(op)) return function.isExternal();
  if (auto global = llvm::dyn_cast<mlir::LLVM::GlobalOp>(op))
    return !global.getValueOrNull() && global.getInitializerBlock() == nullptr &&
           (global.getLinkage() == mlir::LLVM::Linkage::External ||
            global.getLinkage() == mlir::LLVM::Linkage::ExternWeak);
  // One that is not public is lowered to a definition, with or without a value.
  return IsOneOf(op, {"memref.global"}) && !op->getAttr("initial_value") &&
         mlir::SymbolTable::getSymbolVisibility(op) == mlir::SymbolTable::Visibility::Public;
}

bool IsShared(mlir::Type type) {
  auto memref = llvm::dyn_cast<mlir::MemRefType>(type);
  if (!memref) return false;
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(memref.getMemorySpace());
  return number ? number.getInt() == kSharedAddressSpace
                : mlir::gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(memref);
}

bool IsSharedAllocation(mlir::Operation* op) {
  return IsOneOf(op, {"memref.alloc", "memref.alloca"}) && IsShared(op->getResult(0).getType());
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

unsigned IndexBits(mlir::Operation* place) {
  return mlir::DataLayout::closest(place).getTypeSizeInBits(
      mlir::IndexType::get(place->getContext()));
}

std::optional<uint64_t> BytesOf(mlir::Type element, mlir::Operation* place) {
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(element))
    return 2 * *BytesOf(complex.getElementType(), place);
  auto vector = llvm::dyn_cast<mlir::VectorType>(element);
  const mlir::Type scalar = vector ? vector.getElementType() : element;
  if (!scalar.isIntOrIndexOrFloat()) return std::nullopt;
  const uint64_t row = vector && vector.getRank() > 0 ? vector.getShape().back() : 1;
  const uint64_t bits = scalar.isIndex() ? IndexBits(place) : scalar.getIntOrFloatBitWidth();
  // A scalar, and each row of a vector, is padded to a power of two of bytes.
  return llvm::PowerOf2Ceil(llvm::divideCeil(row * bits, 8)) *
         (vector ? vector.getNumElements() / row : 1);
}

std::optional<uint64_t> BytesOf(mlir::MemRefType type, mlir::ValueRange sizes,
                                mlir::Operation* place) {
  std::optional<uint64_t> bytes = BytesOf(type.getElementType(), place);
  auto dynamic = sizes.begin();
  for (const int64_t size : type.getShape()) {
    std::optional<int64_t> known = size;
    if (mlir::ShapedType::isDynamic(size)) {
      known = mlir::getConstantIntValue(*dynamic);
      ++dynamic;
    }
    if (!known || !bytes) return std::nullopt;
    bytes = llvm::SaturatingMultiply<uint64_t>(*bytes, *known);
  }
  return bytes;
}

bool IsPadded(mlir::Type element, mlir::Operation* place) {
  return element.isIntOrFloat() && element.getIntOrFloatBitWidth() != 8 * *BytesOf(element, place);
}

llvm::SmallVector<mlir::Operation*> NamesakesOf(mlir::Operation* symbol) {
  llvm::SmallVector<mlir::Operation*> found;
  mlir::Operation* home = symbol->getParentOp();
  if (!llvm::isa<mlir::gpu::GPUModuleOp>(home)) return found;
  for (mlir::gpu::GPUModuleOp device : home->getBlock()->getOps<mlir::gpu::GPUModuleOp>()) {
    if (device == home) continue;
    if (mlir::Operation* other =
            mlir::SymbolTable::lookupSymbolIn(device, mlir::SymbolTable::getSymbolName(symbol)))
      found.push_back(other);
  }
  return found;
}

std::optional<llvm::SmallVector<mlir::Operation*>> CallsOf(mlir::Operation* function) {
  const auto uses = mlir::SymbolTable::getSymbolUses(function, function->getParentOp());
  if (!uses || !NamesakesOf(function).empty()) return std::nullopt;
  llvm::SmallVector<mlir::Operation*> calls;
  for (const mlir::SymbolTable::SymbolUse& use : *uses) {
    if (!IsOneOf(use.getUser(), {"func.call", "llvm.call"})) return std::nullopt;
    calls.push_back(use.getUser());
  }
  return calls;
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

}  // namespace cubinet
