#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/llvm/passes/facts.h"
#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

namespace memref = mlir::memref;
namespace vector = mlir::vector;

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

// A memref gives each element a byte, whereas LLVM would pack a vector of them.
bool IsVectorOfFractions(mlir::Type type) {
  return llvm::isa<mlir::VectorType>(type) && IsNarrowFloat(type) &&
         mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth() < 8;
}

void SplitIntoElements(const Access& access) {
  mlir::ImplicitLocOpBuilder b(access.op->getLoc(), access.op);
  const auto type = llvm::cast<mlir::VectorType>(access.type);
  const bool loads = access.op->getNumResults() == 1;
  llvm::SmallVector<mlir::Value> elements;
  if (!loads) elements = vector::ToElementsOp::create(b, access.op->getOperand(0)).getElements();
  for (int64_t i = 0; i < type.getNumElements(); ++i) {
    llvm::SmallVector<mlir::Value> indices = access.indices;
    if (i != 0)
      indices.back() = mlir::arith::AddIOp::create(b, indices.back(),
                                                   mlir::arith::ConstantIndexOp::create(b, i));
    if (loads) elements.push_back(memref::LoadOp::create(b, access.memref, indices));
    if (!loads) memref::StoreOp::create(b, elements[i], access.memref, indices);
  }
  if (loads) access.op->replaceAllUsesWith(vector::FromElementsOp::create(b, type, elements));
  access.op->emitRemark() << "this access is split into elements: a memref gives each "
                          << type.getElementType()
                          << " a byte. To pack them, use vector.bitcast and a memref of i8";
  access.op->erase();
}

void RemarkOnSplit(const Access& access, uint64_t alignment, uint64_t of_memref) {
  const auto type = llvm::dyn_cast<mlir::VectorType>(access.type);
  if (!type || !type.getElementType().isIntOrIndexOrFloat()) return;
  const uint64_t bytes = type.getNumElements() * *BytesOf(type.getElementType());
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
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    const std::optional<Access> access = AccessOf(op);
    if (access && IsShared(access->memref.getType()))
      RaiseAlignment(BufferOf(access->memref), kWideBytes);
    if (llvm::isa<vector::LoadOp, vector::StoreOp>(op) && IsVectorOfFractions(access->type) &&
        llvm::cast<mlir::VectorType>(access->type).getRank() < 2 &&
        !llvm::isa<mlir::VectorType>(mlir::getElementTypeOrSelf(access->memref))) {
      SplitIntoElements(*access);
    } else if (llvm::isa<vector::MaskedLoadOp, vector::MaskedStoreOp>(op) &&
               IsVectorOfFractions(op->getOperands().back().getType())) {
      op->emitError() << "nothing lowers '" << op->getName()
                      << "' of floats of under 8 bits; use vector.bitcast and a memref of i8";
      good = false;
    }
  });
  Residues residues;
  // Unrolling repeats a location.
  llvm::DenseSet<mlir::Location> remarked;
  module.walk([&](mlir::Operation* op) {
    if (llvm::isa<vector::MaskedLoadOp, vector::MaskedStoreOp>(op) &&
        remarked.insert(op->getLoc()).second)
      op->emitRemark(
          "this access is split into elements, since it has a mask. If a transfer is always inside "
          "its memref, add in_bounds");
    const std::optional<Access> access = AccessOf(op);
    if (!access || !BytesOf(access->type)) return;
    const Residue start = residues.Of(access->memref);
    const llvm::SmallVector<mlir::OpFoldResult> indices(access->indices.begin(),
                                                        access->indices.end());
    uint64_t alignment =
        std::min((start + residues.OfOffset(access->memref, indices)).Alignment(), kWidestBytes);
    if (auto stated = op->getAttrOfType<mlir::IntegerAttr>("alignment"))
      alignment = std::max<uint64_t>(alignment, stated.getInt());
    // Left alone, an access has the alignment of the memref's elements.
    const uint64_t natural =
        BytesOf(mlir::getElementTypeOrSelf(access->memref)).value_or(kWidestBytes);
    if (alignment > natural)
      op->setAttr("alignment", mlir::Builder(op).getI64IntegerAttr(alignment));
    if (alignment < kWideBytes && remarked.insert(op->getLoc()).second)
      RemarkOnSplit(*access, std::max(alignment, natural), start.Alignment());
  });
  return good;
}

}  // namespace cubinet
