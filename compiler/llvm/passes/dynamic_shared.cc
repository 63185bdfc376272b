// Works out how much dynamic shared memory each kernel needs.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/DataLayoutInterfaces.h>

#include "compiler/llvm/passes/facts.h"
#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

using mlir::gpu::GPUFuncOp;

void NeedAtLeast(mlir::Operation* kernel, uint64_t bytes) {
  if (auto known = kernel->getAttrOfType<mlir::IntegerAttr>(kDynamicSharedAttribute)) {
    bytes = std::max<uint64_t>(bytes, known.getInt());
  }
  if (bytes == 0) return;
  const auto bounded = static_cast<int64_t>(std::min<uint64_t>(bytes, UINT32_MAX));
  kernel->setAttr(kDynamicSharedAttribute, mlir::Builder(kernel).getI64IntegerAttr(bounded));
}

// Where a view ends, if constants say so.
std::optional<uint64_t> EndOf(mlir::memref::ViewOp view) {
  const std::optional<int64_t> shift = mlir::getConstantIntValue(view.getByteShift());
  const std::optional<uint64_t> bytes = BytesOf(view.getType(), view.getSizes());
  if (!shift || !bytes) return std::nullopt;
  return llvm::SaturatingAdd<uint64_t>(*bytes, *shift);
}

void InferFromViews(mlir::Operation* kernel) {
  mlir::Operation* unknown = nullptr;
  const bool stated = kernel->hasAttr(kDynamicSharedAttribute);
  for (mlir::Operation* function : Reachable(kernel)) {
    function->walk([&](mlir::gpu::DynamicSharedMemoryOp memory) {
      for (mlir::Operation* user : memory->getUsers()) {
        auto view = llvm::dyn_cast<mlir::memref::ViewOp>(user);
        const std::optional<uint64_t> end = view ? EndOf(view) : std::nullopt;
        NeedAtLeast(kernel, end.value_or(0));
        if (!end) unknown = user;
      }
    });
    function->walk([&](mlir::Operation* op) {
      op->getAttrDictionary().walk([&](mlir::FlatSymbolRefAttr name) {
        if (IsDynamicShared(mlir::SymbolTable::lookupNearestSymbolFrom(op, name))) unknown = op;
      });
    });
  }
  if (unknown != nullptr && !stated) {
    kernel->setAttr(kOpenEndedAttribute, mlir::UnitAttr::get(kernel->getContext()));
    mlir::emitRemark(unknown->getLoc())
        << "the extent of this use of dynamic shared memory is not constant, so it is not counted: "
           "give the size with --dynamic-shared, or at the launch";
  }
}

}  // namespace

bool InferDynamicShared(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk([](mlir::gpu::LaunchFuncOp launch) {
    auto kernel = mlir::SymbolTable::lookupNearestSymbolFrom<GPUFuncOp>(launch, launch.getKernel());
    if (!kernel || !launch.getDynamicSharedMemorySize()) return;
    const auto bytes = mlir::getConstantIntValue(launch.getDynamicSharedMemorySize());
    if (bytes && *bytes > 0) NeedAtLeast(kernel, *bytes);
  });
  module.walk([](mlir::FunctionOpInterface function) {
    if (IsKernel(function)) InferFromViews(function);
  });
  return true;
}

}  // namespace cubinet
