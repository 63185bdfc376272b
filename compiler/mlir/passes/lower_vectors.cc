// The conversion to NVVM takes only the vector operations that LLVM has itself. This pass rewrites
// the others into those, mostly with MLIR's own patterns.

#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/GPU/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/UB/IR/UBOps.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include <limits>
#include <numeric>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace vector = mlir::vector;

// The stock lowering copies single bytes, or calls a function of MLIR's host runtime.
void CopyInLoops(mlir::memref::CopyOp copy) {
  auto from = llvm::dyn_cast<mlir::MemRefType>(copy.getSource().getType());
  auto to = llvm::dyn_cast<mlir::MemRefType>(copy.getTarget().getType());
  if (!from || !to) return;
  const mlir::Type element = from.getElementType();
  int64_t width = 1;
  if (element.isIntOrFloat() && !IsPadded(element, copy) && from.getRank() > 0 &&
      !from.isDynamicDim(from.getRank() - 1) && from.isLastDimUnitStride() &&
      to.isLastDimUnitStride())
    width = std::gcd(from.getShape().back(),
                     std::max<int64_t>(kWideBytes / *BytesOf(element, copy), 1));
  mlir::ImplicitLocOpBuilder b(copy.getLoc(), copy);
  llvm::SmallVector<mlir::Value> indices;
  for (int64_t axis = 0; axis < from.getRank(); ++axis) {
    const mlir::Value size = b.createOrFold<mlir::memref::DimOp>(copy.getSource(), axis);
    const mlir::Value zero = mlir::arith::ConstantIndexOp::create(b, 0);
    const mlir::Value step =
        mlir::arith::ConstantIndexOp::create(b, axis + 1 == from.getRank() ? width : 1);
    auto loop = mlir::scf::ForOp::create(b, zero, size, step);
    indices.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  if (width == 1) {
    mlir::memref::StoreOp::create(b, mlir::memref::LoadOp::create(b, copy.getSource(), indices),
                                  copy.getTarget(), indices);
  } else {
    const mlir::Value piece = vector::LoadOp::create(b, mlir::VectorType::get({width}, element),
                                                     copy.getSource(), indices);
    vector::StoreOp::create(b, piece, copy.getTarget(), indices);
  }
  copy.erase();
}

// Nothing stock lowers a load or store of more than one dimension.
template <typename Op>
mlir::LogicalResult SplitIntoRows(Op op, mlir::PatternRewriter& rewriter) {
  const mlir::VectorType type = op.getVectorType();
  if (type.getRank() < 2 || type.getRank() > op.getMemRefType().getRank() ||
      type.getElementType() != op.getMemRefType().getElementType())
    return mlir::failure();
  const mlir::Location place = op.getLoc();
  llvm::SmallVector<mlir::Value> indices = op.getIndices();
  mlir::Value& leading = indices[indices.size() - type.getRank()];
  mlir::Value whole = mlir::ub::PoisonOp::create(rewriter, place, type);
  for (int64_t row = 0; row < type.getDimSize(0); ++row) {
    if constexpr (std::is_same_v<Op, vector::LoadOp>) {
      const mlir::VectorType part = mlir::VectorType::Builder(type).dropDim(0);
      whole = vector::InsertOp::create(
          rewriter, place, Op::create(rewriter, place, part, op.getBase(), indices), whole, row);
    } else {
      Op::create(rewriter, place,
                 vector::ExtractOp::create(rewriter, place, op.getValueToStore(), row),
                 op.getBase(), indices);
    }
    leading = mlir::arith::AddIOp::create(rewriter, place, leading,
                                          mlir::arith::ConstantIndexOp::create(rewriter, place, 1));
  }
  rewriter.replaceOp(op, mlir::ValueRange(whole).take_front(op->getNumResults()));
  return mlir::success();
}

// The element that does not change a reduction.
mlir::TypedAttr NeutralElement(vector::CombiningKind kind, mlir::Type type, unsigned index_bits) {
  using enum vector::CombiningKind;
  if (auto real = llvm::dyn_cast<mlir::FloatType>(type)) {
    double neutral = std::numeric_limits<double>::quiet_NaN();
    if (kind == ADD) neutral = -0.0;
    if (kind == MUL) neutral = 1;
    if (kind == MINIMUMF) neutral = std::numeric_limits<double>::infinity();
    if (kind == MAXIMUMF) neutral = -std::numeric_limits<double>::infinity();
    return mlir::FloatAttr::get(real, neutral);
  }
  const unsigned bits = type.isIndex() ? index_bits : type.getIntOrFloatBitWidth();
  llvm::APInt neutral(bits, kind == MUL ? 1 : 0);
  if (kind == AND || kind == MINUI) neutral = llvm::APInt::getAllOnes(bits);
  if (kind == MINSI) neutral = llvm::APInt::getSignedMaxValue(bits);
  if (kind == MAXSI) neutral = llvm::APInt::getSignedMinValue(bits);
  return mlir::IntegerAttr::get(type, type.isIndex() ? neutral.sext(64) : neutral);
}

// The stock lowering fills the gaps of a maximumf or minimumf with numbers that can win, and fails
// for index.
mlir::LogicalResult UnmaskReduction(vector::MaskOp masked, mlir::PatternRewriter& rewriter) {
  auto reduction = llvm::dyn_cast_or_null<vector::ReductionOp>(masked.getMaskableOp());
  if (!reduction) return mlir::failure();
  const mlir::VectorType type = reduction.getSourceVectorType();
  const mlir::Attribute neutral =
      NeutralElement(reduction.getKind(), type.getElementType(), IndexBits(masked));
  const mlir::Value gaps = mlir::arith::ConstantOp::create(
      rewriter, masked.getLoc(), mlir::DenseElementsAttr::get(type, neutral));
  const mlir::Value filled = mlir::arith::SelectOp::create(
      rewriter, masked.getLoc(), masked.getMask(), reduction.getVector(), gaps);
  // What was promised of the elements need not hold for the gaps.
  using Flags = mlir::arith::FastMathFlags;
  const Flags flags = bitEnumClear(reduction.getFastmath(), Flags::nnan | Flags::ninf);
  rewriter.replaceOpWithNewOp<vector::ReductionOp>(masked, reduction.getKind(), filled,
                                                   reduction.getAcc(), flags);
  return mlir::success();
}

}  // namespace

// The stock convert-vector-to-llvm pass has these patterns too, but goes on to convert types
// without knowing the GPU's address spaces.
bool LowerVectors(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk(CopyInLoops);
  mlir::RewritePatternSet patterns(module.getContext());
  patterns.add(SplitIntoRows<vector::LoadOp>).add(SplitIntoRows<vector::StoreOp>);
  patterns.add(UnmaskReduction);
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
