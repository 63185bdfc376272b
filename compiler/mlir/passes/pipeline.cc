#include "compiler/mlir/passes/pipeline.h"

#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/ComplexToStandard/ComplexToStandard.h>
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

#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

using PassFactory = std::unique_ptr<mlir::Pass>();

// One of our passes, which has `name` and `run`, or one of MLIR's, which has `create`.
struct Step {
  const char* name = nullptr;
  OwnPass* run = nullptr;
  PassFactory* create = nullptr;
  bool in_gpu_modules = false;
};

// `name` is also the pass's flag in cubinet-opt.
constexpr Step Own(const char* name, OwnPass* run) { return {.name = name, .run = run}; }
constexpr Step Stock(PassFactory* create) { return {.create = create}; }
constexpr Step StockInGpuModules(PassFactory* create) {
  return {.create = create, .in_gpu_modules = true};
}

std::unique_ptr<mlir::Pass> CreateUnrollingVectorToScfPass() {
  return mlir::createConvertVectorToSCFPass(mlir::VectorTransferToSCFOptions().enableFullUnroll());
}

constexpr auto kPipeline = std::to_array<Step>({
    Stock(mlir::createGpuLaunchSinkIndexComputationsPass),
    Stock(mlir::createGpuKernelOutliningPass),
    Own("cubinet-infer-dynamic-shared", InferDynamicShared),
    Own("cubinet-keep-device-modules", KeepDeviceModules),
    Own("cubinet-lower-trace", LowerTrace),
    Own("cubinet-check-legality", CheckLegality),
    Own("cubinet-check-attributes", CheckAttributes),
    Own("cubinet-prepare-parameters", PrepareParameters),
    Stock(mlir::createConvertComplexToStandardPass),
    // These three come before anything that folds constants or removes unused operations.
    Own("cubinet-lower-narrow-floats", LowerNarrowFloats),
    Own("cubinet-spread-assumptions", SpreadAssumptions),
    Own("cubinet-keep-elections", KeepElections),
    Stock(mlir::affine::createAffineExpandIndexOpsPass),
    Stock(mlir::createLowerAffinePass),
    Own("cubinet-align-operands", AlignOperands),
    Own("cubinet-guard-shared-reuse", GuardSharedReuse),
    Own("cubinet-plan-shared", PlanShared),
    Own("cubinet-elect-threads", ElectThreads),
    Own("cubinet-mask-warp-reductions", MaskWarpReductions),
    Stock(mlir::createConvertNVGPUToNVVMPass),
    Stock(CreateUnrollingVectorToScfPass),
    Stock(mlir::createLowerAffinePass),
    Own("cubinet-lower-matrix-elementwise", LowerMatrixElementwise),
    Own("cubinet-lower-math", LowerMath),
    Own("cubinet-lower-vectors", LowerVectors),
    Own("cubinet-split-padded-accesses", SplitPaddedAccesses),
    Own("cubinet-unroll-private-buffers", UnrollPrivateBuffers),
    Own("cubinet-align-accesses", AlignAccesses),
    Stock(mlir::memref::createExpandStridedMetadataPass),
    Stock(mlir::createLowerAffinePass),
    Stock(mlir::createSCFToControlFlowPass),
    Own("cubinet-note-plain-functions", NotePlainFunctions),
    StockInGpuModules(mlir::createConvertGpuOpsToNVVMOps),
    Own("cubinet-drop-c-wrappers", DropCWrappers),
    Stock(mlir::createConvertNVVMToLLVMPass),
    Stock(mlir::createCanonicalizerPass),
    Stock(mlir::createCSEPass),
    Stock(mlir::createReconcileUnrealizedCastsPass),
    Own("cubinet-restore-parameters", RestoreParameters),
    Own("cubinet-finish-lowering", FinishLowering),
});

// Makes an MLIR pass of one of our functions.
class Adapter : public mlir::PassWrapper<Adapter, mlir::OperationPass<mlir::ModuleOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Adapter)

  Adapter(const Step& step, const CodeSettings& settings) : step_(step), settings_(settings) {}

  llvm::StringRef getArgument() const override { return step_.name; }

 protected:
  void runOnOperation() override {
    if (!step_.run(getOperation(), settings_)) signalPassFailure();
  }

 private:
  Step step_;
  const CodeSettings& settings_;
};

}  // namespace

void AddPipeline(mlir::OpPassManager& passes, const CodeSettings& settings) {
  for (const Step& step : kPipeline) {
    if (step.run != nullptr) {
      passes.addPass(std::make_unique<Adapter>(step, settings));
    } else if (step.in_gpu_modules) {
      passes.addNestedPass<mlir::gpu::GPUModuleOp>(step.create());
    } else {
      passes.addPass(step.create());
    }
  }
  if (settings.line_info || settings.debug)
    passes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass());
}

void RegisterPasses(const CodeSettings& settings) {
  for (const Step& step : kPipeline) {
    if (step.run == nullptr) continue;
    mlir::registerPass([step, &settings] { return std::make_unique<Adapter>(step, settings); });
  }
  const mlir::PassPipelineRegistration<> whole(
      "cubinet-pipeline", "What a compile runs",
      [&](mlir::OpPassManager& passes) { AddPipeline(passes, settings); });
}

}  // namespace cubinet
