// A memref gives an i1 or an f4 a byte and an i24 four, whereas LLVM packs a vector of them.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;
namespace memref = mlir::memref;
namespace scf = mlir::scf;
namespace vector = mlir::vector;

struct Access {
  mlir::Value base;
  llvm::SmallVector<mlir::Value> indices;
  mlir::VectorType type;
  // What is stored, or what a load gives where its mask is off. Null for a plain load.
  mlir::Value values;
  mlir::Value mask;
};

std::optional<Access> AccessOf(mlir::Operation* op) {
  if (auto load = llvm::dyn_cast<vector::LoadOp>(op))
    return Access{load.getBase(), load.getIndices(), load.getVectorType(), {}, {}};
  if (auto store = llvm::dyn_cast<vector::StoreOp>(op))
    return Access{
        store.getBase(), store.getIndices(), store.getVectorType(), store.getValueToStore(), {}};
  if (!llvm::isa<vector::CompressStoreOp, vector::ExpandLoadOp, vector::MaskedLoadOp,
                 vector::MaskedStoreOp>(op))
    return std::nullopt;
  const mlir::ValueRange operands = op->getOperands();
  return Access{operands.front(), operands.drop_front().drop_back(2),
                llvm::cast<mlir::VectorType>(operands.back().getType()), operands.back(),
                operands.drop_back().back()};
}

// Gives what it has loaded, if anything. `on` may be null.
mlir::Value AccessElement(mlir::ImplicitLocOpBuilder& b, const Access& access, bool loads,
                          mlir::Value value, mlir::Value on) {
  const mlir::OpBuilder::InsertionGuard guard(b);
  if (!loads) {
    if (on) b.setInsertionPoint(scf::IfOp::create(b, on, /*withElseRegion=*/false).thenYield());
    memref::StoreOp::create(b, value, access.base, access.indices);
    return {};
  }
  if (!on) return memref::LoadOp::create(b, access.base, access.indices);
  auto branch = scf::IfOp::create(b, value.getType(), on, /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, memref::LoadOp::create(b, access.base, access.indices).getResult());
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, value);
  return branch.getResult(0);
}

void Split(mlir::Operation* op, Access& access) {
  mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
  const bool loads = op->getNumResults() == 1;
  const bool skips_gaps = llvm::isa<vector::CompressStoreOp, vector::ExpandLoadOp>(op);
  llvm::SmallVector<mlir::Value> loaded;
  for (int64_t i = 0; i < access.type.getNumElements(); ++i) {
    const auto element = [&](mlir::Value whole) {
      return whole ? vector::ExtractOp::create(b, whole, i).getResult() : mlir::Value();
    };
    const mlir::Value on = element(access.mask);
    loaded.push_back(AccessElement(b, access, loads, element(access.values), on));
    const mlir::Value step = skips_gaps
                                 ? arith::IndexCastUIOp::create(b, b.getIndexType(), on).getResult()
                                 : arith::ConstantIndexOp::create(b, 1).getResult();
    access.indices.back() = arith::AddIOp::create(b, access.indices.back(), step);
  }
  if (loads) op->replaceAllUsesWith(vector::FromElementsOp::create(b, access.type, loaded));
  op->erase();
}

}  // namespace

bool SplitPaddedAccesses(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  constexpr const char* kRemedy = "To pack them, use vector.bitcast and a memref of i8";
  bool good = true;
  llvm::DenseSet<mlir::Location> remarked;
  module.walk([&](mlir::Operation* op) {
    std::optional<Access> access = AccessOf(op);
    if (!access && !llvm::isa<vector::TypeCastOp>(op)) return;
    const mlir::Type element =
        mlir::getElementTypeOrSelf(access ? access->base : op->getOperand(0));
    if (!IsPadded(element, op) || (access && access->type.getNumElements() == 1)) return;
    if (!access || access->type.getRank() != 1 || access->type.isScalable() ||
        access->indices.empty()) {
      op->emitError() << "nothing lowers this '" << op->getName() << "': a memref pads each "
                      << element << ", and a vector does not. " << kRemedy;
      good = false;
      return;
    }
    if (remarked.insert(op->getLoc()).second)
      op->emitRemark() << "this access is split into elements: a memref pads each " << element
                       << " to " << 8 * *BytesOf(element, op) << " bits. " << kRemedy;
    Split(op, *access);
  });
  return good;
}

}  // namespace cubinet
