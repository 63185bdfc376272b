#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h>
#include <mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h>
#include <mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h>
#include <mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/VectorToSCF/VectorToSCF.h>
#include <mlir/Dialect/Affine/Transforms/Passes.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Dialect/LLVMIR/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/Transforms/Passes.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

#include "compiler/llvm/mlir_passes.h"

namespace cubinet {

void AddOutliningPasses(mlir::PassManager& passes) {
  passes.addPass(mlir::createGpuLaunchSinkIndexComputationsPass());
  passes.addPass(mlir::createGpuKernelOutliningPass());
}

void AddLoweringPasses(mlir::PassManager& passes, bool line_info) {
  passes.addPass(mlir::affine::createAffineExpandIndexOpsPass());
  passes.addPass(mlir::createLowerAffinePass());
  passes.addPass(mlir::createConvertNVGPUToNVVMPass());
  passes.addPass(
      mlir::createConvertVectorToSCFPass(mlir::VectorTransferToSCFOptions().enableFullUnroll()));
  passes.addPass(CreateLowerVectorsPass());
  passes.addPass(mlir::memref::createExpandStridedMetadataPass());
  passes.addPass(mlir::createLowerAffinePass());
  passes.addPass(mlir::createSCFToControlFlowPass());
  passes.addNestedPass<mlir::gpu::GPUModuleOp>(mlir::createConvertGpuOpsToNVVMOps());
  passes.addPass(mlir::createConvertNVVMToLLVMPass());
  passes.addPass(mlir::createCanonicalizerPass());
  passes.addPass(mlir::createCSEPass());
  passes.addPass(mlir::createReconcileUnrealizedCastsPass());
  if (line_info) passes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass());
}

}  // namespace cubinet
