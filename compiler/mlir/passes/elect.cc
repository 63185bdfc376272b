// Some operations, such as bulk copies, are meant to be issued by one thread. The user marks them
// with cubinet.elect, and this puts each under an nvvm.elect.sync, unless only an elected thread
// gets there anyway.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Dominance.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/uniformity.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;

constexpr const char* kElection = "nvvm.elect.sync";

// Whether it holds for at most one thread of a warp.
bool IsElected(mlir::Value condition) {
  llvm::SetVector<mlir::Value> terms(&condition, &condition + 1);
  for (size_t i = 0; i < terms.size(); ++i) {
    mlir::Operation* op = terms[i].getDefiningOp();
    if (IsOneOf(op, {kElection})) return true;
    if (llvm::isa_and_nonnull<arith::AndIOp, mlir::LLVM::AndOp>(op))
      terms.insert_range(op->getOperands());
  }
  return false;
}

// The operand without which `op` does nothing. Null if it has none.
mlir::Value PredicateOf(mlir::Operation* op) {
  if (auto branch = llvm::dyn_cast<mlir::scf::IfOp>(op))
    return branch.getElseRegion().empty() ? branch.getCondition() : mlir::Value();
  if (op->getNumOperands() == 0) return {};
  const mlir::Value last = op->getOperands().back();
  if (IsOneOf(op, {"nvvm.inline_ptx"})) {
    // The predicate is its last group of operands, which may be empty.
    const auto groups = op->getAttrOfType<mlir::DenseI32ArrayAttr>("operandSegmentSizes");
    return groups.asArrayRef().back() != 0 ? last : mlir::Value();
  }
  // These take no other i1.
  const bool may_have_one =
      IsOneOf(op, {"nvgpu.mbarrier.arrive.expect_tx", "nvgpu.mbarrier.init", "nvgpu.tma.async.load",
                   "nvgpu.tma.async.store", "nvgpu.tma.prefetch.descriptor",
                   "nvvm.cp.async.bulk.tensor.global.shared.cta",
                   "nvvm.cp.async.bulk.tensor.shared.cluster.global",
                   "nvvm.mbarrier.arrive.expect_tx", "nvvm.mbarrier.init", "nvvm.prefetch"});
  return may_have_one && last.getType().isInteger(1) ? last : mlir::Value();
}

// Whether `op` lies under an election of its own function.
bool IsUnderElection(mlir::Operation* op, const mlir::DominanceInfo& dominance) {
  for (; !llvm::isa<mlir::FunctionOpInterface>(op); op = op->getParentOp()) {
    auto branch = llvm::dyn_cast<mlir::scf::IfOp>(op->getParentOp());
    if (branch && op->getParentRegion() == &branch.getThenRegion() &&
        IsElected(branch.getCondition()))
      return true;
    if (op->getParentOp()->hasAttr(kElectAttribute)) return true;
    for (mlir::Block& block : *op->getParentRegion()) {
      mlir::Operation* last = &block.back();
      if (IsOneOf(last, {"cf.cond_br", "llvm.cond_br"}) && IsElected(last->getOperand(0)) &&
          last->getSuccessor(0)->getSinglePredecessor() != nullptr &&
          dominance.dominates(last->getSuccessor(0), op->getBlock()))
        return true;
    }
  }
  return false;
}

struct Ways {
  bool under_election = false;
  bool plain = false;
};

// How `op` is reached, through all calls of its function.
Ways WaysTo(mlir::Operation* op, const mlir::DominanceInfo& dominance) {
  Ways ways;
  llvm::SetVector<mlir::Operation*> places(&op, &op + 1);
  for (size_t i = 0; i < places.size(); ++i) {
    if (IsUnderElection(places[i], dominance) || (i != 0 && places[i]->hasAttr(kElectAttribute))) {
      ways.under_election = true;
      continue;
    }
    auto function = places[i]->getParentOfType<mlir::FunctionOpInterface>();
    const auto uses = mlir::SymbolTable::getSymbolUses(function, function->getParentOp());
    if (!uses || uses->empty()) ways.plain = true;
    for (const auto& use : uses.value_or(mlir::SymbolTable::UseRange({}))) {
      if (use.getUser()->getParentOfType<mlir::FunctionOpInterface>()) places.insert(use.getUser());
    }
  }
  return ways;
}

void Elect(mlir::Operation* op) {
  mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
  // An election among the whole warp would wait for ever for threads that went another way.
  llvm::SmallVector<mlir::Value> members;
  if (!RunsUniformly(op))
    members.push_back(mlir::LLVM::CallIntrinsicOp::create(
                          b, b.getI32Type(), b.getStringAttr("llvm.nvvm.activemask"), {})
                          .getResult(0));
  const mlir::Value elected =
      b.OpBuilder::create(op->getLoc(), b.getStringAttr(kElection), members, b.getI1Type())
          ->getResult(0);
  op->moveBefore(mlir::scf::IfOp::create(b, elected, /*withElseRegion=*/false).thenYield());
}

}  // namespace

bool KeepElections(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk([](mlir::Operation* op) {
    if (op->getName().getDialectNamespace() != "affine" || op->getNumResults() != 0 ||
        op->hasTrait<mlir::OpTrait::IsTerminator>() || !op->hasAttr(kElectAttribute))
      return;
    op->removeAttr(kElectAttribute);
    mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
    auto always = mlir::scf::IfOp::create(b, arith::ConstantOp::create(b, b.getBoolAttr(true)),
                                          /*withElseRegion=*/false);
    always->setAttr(kElectAttribute, b.getUnitAttr());
    op->moveBefore(always.thenYield());
  });
  return true;
}

bool ElectThreads(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  llvm::SmallVector<mlir::Operation*> to_elect;
  llvm::SmallVector<mlir::Operation*> nested;
  const mlir::DominanceInfo dominance(module);
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    const bool marked = op->hasAttr(kElectAttribute);
    const bool in_function = op->getParentOfType<mlir::FunctionOpInterface>() != nullptr;
    if (marked &&
        (!in_function || op->getNumResults() != 0 || op->hasTrait<mlir::OpTrait::IsTerminator>())) {
      op->emitError() << kElectAttribute << " cannot mark '" << op->getName()
                      << "': it is for operations without results, such as bulk copies";
      good = false;
    } else if (marked || (in_function && IsOneOf(op, {kElection}))) {
      const Ways ways = WaysTo(op, dominance);
      if (marked && ways.under_election && ways.plain) {
        op->emitError() << "this function is called both under an election and outside one; mark "
                           "the calls with "
                        << kElectAttribute << " instead";
        good = false;
      }
      const mlir::Value predicate = PredicateOf(op);
      if (marked && ways.plain && (!predicate || !IsElected(predicate))) to_elect.push_back(op);
      if (!marked && !ways.plain) nested.push_back(op);
    }
  });
  // Under another election only one thread gets there, so that thread wins.
  for (mlir::Operation* election : nested) {
    mlir::OpBuilder builder(election);
    election->replaceAllUsesWith(
        arith::ConstantOp::create(builder, election->getLoc(), builder.getBoolAttr(true)));
    election->erase();
  }
  for (mlir::Operation* op : to_elect) Elect(op);
  module.walk([](mlir::Operation* op) { op->removeAttr(kElectAttribute); });
  return good;
}

}  // namespace cubinet
