#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace gpu = mlir::gpu;
namespace ll = mlir::LLVM;

// The stock lowering defines this memory as internal, which PTX makes one static byte, with the
// other static variables right behind it.
void DeclareDynamicShared(mlir::ModuleOp module) {
  uint64_t alignment = 1;
  for (gpu::GPUModuleOp device : module.getOps<gpu::GPUModuleOp>())
    alignment = std::max(alignment, NumberIn(device->getAttr(kSharedAlignmentAttribute), 1));
  // The linker keeps any one of the declarations of a name.
  module.walk([&](ll::GlobalOp global) {
    if (IsDynamicShared(global)) alignment = std::max(alignment, global.getAlignment().value_or(1));
  });
  module.walk([&](ll::GlobalOp global) {
    if (!IsDynamicShared(global)) return;
    global.setLinkage(ll::Linkage::External);
    global.removeValueAttr();
    global.setAlignment(alignment);
  });
}

bool CheckFullyLowered(mlir::ModuleOp module) {
  mlir::Operation* culprit = nullptr;
  module.walk([&](mlir::Operation* op) {
    const llvm::StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "llvm" || dialect == "nvvm" || llvm::isa<mlir::ModuleOp, gpu::GPUModuleOp>(op))
      return;
    // A leftover cast is only the trace of another operation.
    if (culprit == nullptr || llvm::isa<mlir::UnrealizedConversionCastOp>(culprit)) culprit = op;
  });
  if (culprit == nullptr) return true;
  mlir::InFlightDiagnostic error = culprit->emitError("nothing lowers ");
  if (llvm::isa<mlir::UnrealizedConversionCastOp>(culprit)) {
    error << "this use of " << culprit->getOperandTypes() << " as " << culprit->getResultTypes();
  } else {
    error << "'" << culprit->getName() << "' with these types";
  }
  error << " for NVIDIA GPUs";
  return false;
}

}  // namespace

bool FinishLowering(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  DeclareDynamicShared(module);
  return CheckFullyLowered(module);
}

}  // namespace cubinet
