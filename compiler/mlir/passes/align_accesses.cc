// LLVM splits a vector load or store into pieces no larger than its alignment, which by default is
// that of one element. These passes state the alignment that can be proved, so that accesses stay
// wide, and tell the user where one is split all the same.

#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/mlir/analysis/alignment.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace memref = mlir::memref;
namespace vector = mlir::vector;

// No target moves more at once, so a larger alignment gains nothing.
constexpr uint64_t kWidestBytes = 32;

struct Access {
  mlir::Operation* op;
  mlir::Value memref;
  mlir::ValueRange indices;
  mlir::Type type;
};

std::optional<Access> AccessOf(mlir::Operation* op) {
  const bool stores = llvm::isa<memref::StoreOp, vector::StoreOp>(op);
  if (!stores && !llvm::isa<memref::LoadOp, vector::LoadOp>(op)) return std::nullopt;
  return Access{op, op->getOperand(stores ? 1 : 0), op->getOperands().drop_front(stores ? 2 : 1),
                stores ? op->getOperand(0).getType() : op->getResult(0).getType()};
}

void RemarkOnSplit(const Access& access, uint64_t alignment, uint64_t of_memref) {
  const auto type = llvm::dyn_cast<mlir::VectorType>(access.type);
  if (!type || !type.getElementType().isIntOrIndexOrFloat()) return;
  const uint64_t bytes = type.getNumElements() * *BytesOf(type.getElementType(), access.op);
  const uint64_t wanted = std::min(llvm::bit_floor(bytes), kWideBytes);
  if (alignment >= wanted || access.memref.getDefiningOp<memref::AllocaOp>()) return;
  mlir::InFlightDiagnostic remark = access.op->emitRemark();
  remark << "this " << bytes << "-byte " << (access.op->getNumResults() == 1 ? "load" : "store")
         << " is split into pieces of " << alignment << ": ";
  if (of_memref < wanted) {
    remark << "the memref is only known to be aligned to " << of_memref << " bytes. If it has "
           << wanted << ", say so with memref.assume_alignment";
  } else {
    remark << "the indices and strides are only known to give a multiple of " << alignment
           << " bytes. If it is one of " << wanted
           << ", use vector.load or vector.store with {alignment = " << wanted << "}";
  }
}

}  // namespace

// MLIR's assumption holds only for the result of the operation, but inputs may still use its
// operand.
bool SpreadAssumptions(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  const mlir::DominanceInfo dominance(module);
  module.walk([&](memref::AssumeAlignmentOp assume) {
    mlir::Value before = assume.getMemref();
    before.replaceUsesWithIf(assume.getResult(), [&](mlir::OpOperand& use) {
      return dominance.properlyDominates(assume.getResult(), use.getOwner()) &&
             !llvm::isa<memref::DeallocOp>(use.getOwner());
    });
  });
  return true;
}

bool AlignAccesses(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  AlignmentAnalysis alignments;
  // Unrolling repeats a location, and one remark for it is enough.
  llvm::DenseSet<mlir::Location> remarked;
  module.walk([&](mlir::Operation* op) {
    if (llvm::isa<vector::MaskedLoadOp, vector::MaskedStoreOp>(op) &&
        remarked.insert(op->getLoc()).second)
      op->emitRemark(
          "this access is split into elements, since it has a mask. If a transfer is always inside "
          "its memref, add in_bounds");
    const std::optional<Access> access = AccessOf(op);
    if (!access || !BytesOf(access->type, op)) return;
    const Congruence start = alignments.Of(access->memref);
    const llvm::SmallVector<mlir::OpFoldResult> indices(access->indices.begin(),
                                                        access->indices.end());
    uint64_t alignment =
        std::min((start + alignments.OfOffset(access->memref, indices)).Alignment(), kWidestBytes);
    if (auto stated = op->getAttrOfType<mlir::IntegerAttr>("alignment"))
      alignment = std::max<uint64_t>(alignment, stated.getInt());
    // Left alone, an access has the alignment of the memref's elements.
    const mlir::Type element = mlir::getElementTypeOrSelf(access->memref);
    const uint64_t natural = BytesOf(element, op).value_or(kWidestBytes) /
                             (llvm::isa<mlir::ComplexType>(element) ? 2 : 1);
    if (alignment > natural)
      op->setAttr("alignment", mlir::Builder(op).getI64IntegerAttr(alignment));
    if (alignment < kWideBytes && remarked.insert(op->getLoc()).second)
      RemarkOnSplit(*access, std::max(alignment, natural), start.Alignment());
  });
  return true;
}

}  // namespace cubinet
