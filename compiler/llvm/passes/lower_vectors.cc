#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

constexpr unsigned kWarpSize = 32;

// For memrefs with gaps, the stock lowering calls a function of MLIR's host runtime.
void CopyByElements(mlir::memref::CopyOp copy) {
  const auto from = llvm::dyn_cast<mlir::MemRefType>(copy.getSource().getType());
  const auto to = llvm::dyn_cast<mlir::MemRefType>(copy.getTarget().getType());
  if (!from || !to || (from.getLayout().isIdentity() && to.getLayout().isIdentity())) return;
  mlir::ImplicitLocOpBuilder b(copy.getLoc(), copy);
  llvm::SmallVector<mlir::Value> indices;
  for (int64_t axis = 0; axis < from.getRank(); ++axis) {
    const mlir::Value size = b.createOrFold<mlir::memref::DimOp>(copy.getSource(), axis);
    const mlir::Value zero = mlir::arith::ConstantIndexOp::create(b, 0);
    auto loop = mlir::scf::ForOp::create(b, zero, size, mlir::arith::ConstantIndexOp::create(b, 1));
    indices.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  mlir::memref::StoreOp::create(b, mlir::memref::LoadOp::create(b, copy.getSource(), indices),
                                copy.getTarget(), indices);
  copy.erase();
}

}  // namespace

// The stock convert-vector-to-llvm pass has these patterns too, but goes on to convert types
// without knowing the GPU's address spaces.
bool LowerVectors(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  namespace vector = mlir::vector;
  module.walk(CopyByElements);
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  mlir::populateGpuBreakDownSubgroupReducePatterns(patterns);
  mlir::populateGpuLowerSubgroupReduceToShufflePatterns(patterns, kWarpSize);
  mlir::populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns, kWarpSize);
  vector::populateVectorBitCastLoweringPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorContractLoweringPatterns(patterns, vector::VectorContractLowering::Dot);
  vector::populateVectorFromElementsUnrollPatterns(patterns);
  vector::populateVectorGatherLoweringPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorInterleaveLoweringPatterns(patterns);
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  vector::populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerReduction);
  vector::populateVectorRankReducingFMAPattern(patterns);
  vector::populateVectorScanLoweringPatterns(patterns);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
  vector::populateVectorToElementsUnrollPatterns(patterns);
  vector::populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  vector::populateVectorTransposeLoweringPatterns(patterns,
                                                  vector::VectorTransposeLowering::EltWise);
  // What is left over is reported, with its location, after the conversion.
  (void)mlir::applyPatternsGreedily(module, std::move(patterns));
  return true;
}

}  // namespace cubinet
