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

struct NamedPass {
  const char* name;
  OwnPass* run;
};

constexpr auto kOwnPasses = std::to_array<NamedPass>({
    {"cubinet-infer-dynamic-shared", InferDynamicShared},
    {"cubinet-keep-device-modules", KeepDeviceModules},
    {"cubinet-lower-trace", LowerTrace},
    {"cubinet-check-legality", CheckLegality},
    {"cubinet-check-attributes", CheckAttributes},
    {"cubinet-prepare-parameters", PrepareParameters},
    {"cubinet-lower-narrow-floats", LowerNarrowFloats},
    {"cubinet-spread-assumptions", SpreadAssumptions},
    {"cubinet-keep-elections", KeepElections},
    {"cubinet-align-operands", AlignOperands},
    {"cubinet-guard-shared-reuse", GuardSharedReuse},
    {"cubinet-elect-threads", ElectThreads},
    {"cubinet-plan-shared", PlanShared},
    {"cubinet-mask-warp-reductions", MaskWarpReductions},
    {"cubinet-lower-matrix-elementwise", LowerMatrixElementwise},
    {"cubinet-lower-math", LowerMath},
    {"cubinet-lower-vectors", LowerVectors},
    {"cubinet-split-padded-accesses", SplitPaddedAccesses},
    {"cubinet-unroll-private-buffers", UnrollPrivateBuffers},
    {"cubinet-align-accesses", AlignAccesses},
    {"cubinet-note-plain-functions", NotePlainFunctions},
    {"cubinet-drop-c-wrappers", DropCWrappers},
    {"cubinet-restore-parameters", RestoreParameters},
    {"cubinet-finish-lowering", FinishLowering},
});

class Adapter : public mlir::PassWrapper<Adapter, mlir::OperationPass<mlir::ModuleOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Adapter)

  Adapter(OwnPass* run, const CodeSettings& settings) : run_(run), settings_(settings) {}

  llvm::StringRef getArgument() const override {
    return std::ranges::find(kOwnPasses, run_, &NamedPass::run)->name;
  }

 protected:
  void runOnOperation() override {
    if (!run_(getOperation(), settings_)) signalPassFailure();
  }

 private:
  OwnPass* run_;
  const CodeSettings& settings_;
};

}  // namespace

void AddPipeline(mlir::OpPassManager& passes, const CodeSettings& settings) {
  const auto add = [&](OwnPass* run) { passes.addPass(std::make_unique<Adapter>(run, settings)); };
  passes.addPass(mlir::createGpuLaunchSinkIndexComputationsPass());
  passes.addPass(mlir::createGpuKernelOutliningPass());
  add(InferDynamicShared);
  add(KeepDeviceModules);
  add(LowerTrace);
  add(CheckLegality);
  add(CheckAttributes);
  add(PrepareParameters);
  passes.addPass(mlir::createConvertComplexToStandardPass());
  // These come before anything that folds constants or removes unused operations.
  add(LowerNarrowFloats);
  add(SpreadAssumptions);
  add(KeepElections);
  passes.addPass(mlir::affine::createAffineExpandIndexOpsPass());
  passes.addPass(mlir::createLowerAffinePass());
  add(AlignOperands);
  add(GuardSharedReuse);
  add(PlanShared);
  add(ElectThreads);
  add(MaskWarpReductions);
  passes.addPass(mlir::createConvertNVGPUToNVVMPass());
  passes.addPass(
      mlir::createConvertVectorToSCFPass(mlir::VectorTransferToSCFOptions().enableFullUnroll()));
  passes.addPass(mlir::createLowerAffinePass());
  add(LowerMatrixElementwise);
  add(LowerMath);
  add(LowerVectors);
  add(SplitPaddedAccesses);
  add(UnrollPrivateBuffers);
  add(AlignAccesses);
  passes.addPass(mlir::memref::createExpandStridedMetadataPass());
  passes.addPass(mlir::createLowerAffinePass());
  passes.addPass(mlir::createSCFToControlFlowPass());
  add(NotePlainFunctions);
  passes.addNestedPass<mlir::gpu::GPUModuleOp>(mlir::createConvertGpuOpsToNVVMOps());
  add(DropCWrappers);
  passes.addPass(mlir::createConvertNVVMToLLVMPass());
  passes.addPass(mlir::createCanonicalizerPass());
  passes.addPass(mlir::createCSEPass());
  passes.addPass(mlir::createReconcileUnrealizedCastsPass());
  add(RestoreParameters);
  add(FinishLowering);
  if (settings.line_info || settings.debug)
    passes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass());
}

void RegisterPasses(const CodeSettings& settings) {
  for (const NamedPass& pass : kOwnPasses)
    mlir::registerPass([&] { return std::make_unique<Adapter>(pass.run, settings); });
  const mlir::PassPipelineRegistration<> whole(
      "cubinet-pipeline", "What a compile runs",
      [&](mlir::OpPassManager& passes) { AddPipeline(passes, settings); });
}

}  // namespace cubinet
