#pragma once

#include <memory>

namespace mlir {
class ModuleOp;
class Pass;
class PassManager;
}  // namespace mlir

namespace cubinet {

// On a kernel: the bytes of dynamic shared memory that it needs.
inline constexpr const char* kDynamicSharedAttribute = "cubinet.dynamic_shared_bytes";

// Sets that attribute from a launch's constant size and from constant views of the memory.
void InferDynamicShared(mlir::ModuleOp module);

// Those that return bool have emitted a located error when they return false.

// Leaves only gpu.modules in `module`, with distinct names for all that they define.
bool KeepDeviceModules(mlir::ModuleOp module);

// Refuses what would fail to lower, or be lowered to something else than it says.
bool CheckDeviceCode(mlir::ModuleOp module);

// Refuses what is left outside the LLVM and NVVM dialects.
bool CheckFullyLowered(mlir::ModuleOp module);

// Rewrites vector operations and warp reductions into those that convert to LLVM one to one.
std::unique_ptr<mlir::Pass> CreateLowerVectorsPass();

void AddOutliningPasses(mlir::PassManager& passes);
void AddLoweringPasses(mlir::PassManager& passes, bool line_info);

}  // namespace cubinet
