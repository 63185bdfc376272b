// Works out how much dynamic shared memory each kernel needs. The size is recorded in the code, so
// that a launch needs no number.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/DataLayoutInterfaces.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

// Past any limit, and as much as a launch can ask for.
constexpr uint64_t kMaxBytes = UINT32_MAX;

// Where a view ends, if constants say so.
std::optional<uint64_t> EndOf(mlir::memref::ViewOp view) {
  const std::optional<int64_t> shift = mlir::getConstantIntValue(view.getByteShift());
  const std::optional<uint64_t> bytes = BytesOf(view.getType(), view.getSizes(), view);
  if (!shift || !bytes) return std::nullopt;
  return std::min(llvm::SaturatingAdd<uint64_t>(*bytes, *shift), kMaxBytes);
}

// `stated` says that the size which the kernel has bounds all its uses of the memory.
void InferFromViews(mlir::Operation* kernel, bool stated) {
  mlir::Operation* unknown = nullptr;
  for (mlir::Operation* function : Reachable(kernel)) {
    function->walk([&](mlir::gpu::DynamicSharedMemoryOp memory) {
      for (mlir::Operation* user : memory->getUsers()) {
        auto view = llvm::dyn_cast<mlir::memref::ViewOp>(user);
        const std::optional<uint64_t> end = view ? EndOf(view) : std::nullopt;
        if (end.value_or(0) != 0) RaiseNumber(kernel, kDynamicSharedAttribute, *end);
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
  llvm::DenseSet<mlir::Operation*> sized_at_run_time;
  module.walk([&](mlir::gpu::LaunchFuncOp launch) {
    mlir::Operation* kernel =
        mlir::SymbolTable::lookupNearestSymbolFrom(launch, launch.getKernel());
    if (kernel == nullptr || !launch.getDynamicSharedMemorySize()) return;
    const auto bytes = mlir::getConstantIntValue(launch.getDynamicSharedMemorySize());
    if (!bytes) sized_at_run_time.insert(kernel);
    if (bytes && *bytes > 0) RaiseNumber(kernel, kDynamicSharedAttribute, *bytes);
  });
  module.walk([&](mlir::FunctionOpInterface function) {
    if (IsKernel(function))
      InferFromViews(function, function->hasAttr(kDynamicSharedAttribute) &&
                                   !sized_at_run_time.contains(function));
  });
  return true;
}

}  // namespace cubinet
