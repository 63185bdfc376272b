#include "compiler/mlir/analysis/uniformity.h"

#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"

namespace cubinet {
namespace {

using Function = mlir::FunctionOpInterface;

// The first operands of an scf.for are its bounds and its step. The values that it carries follow.
constexpr size_t kLoopControlOperands = 3;

bool StartsAsOneOf(mlir::Operation* op, std::initializer_list<llvm::StringRef> starts) {
  return llvm::any_of(starts, [&](llvm::StringRef start) {
    return op->getName().getStringRef().starts_with(start);
  });
}

bool RunsItsRegionOnce(mlir::Operation* op) {
  return IsOneOf(op, {"memref.alloca_scope", "scf.execute_region"});
}

// Adds to `pending` what decides how often `start` is reached. False if that is not known.
bool AddControl(mlir::Operation* start, llvm::SmallVector<mlir::Value>& pending) {
  llvm::SetVector<mlir::Operation*> places(&start, &start + 1);
  for (size_t i = 0; i < places.size(); ++i) {
    mlir::Operation* op = places[i];
    mlir::Operation* parent = op->getParentOp();
    // Branches between blocks are not followed. A marking on `start` itself does not decide who
    // gets there, but one on an operation around it does.
    if (!op->getBlock()->isEntryBlock() || (i != 0 && op->hasAttr(kElectAttribute))) return false;
    if (IsKernel(parent)) continue;
    if (llvm::isa<Function>(parent)) {
      const auto calls = CallsOf(parent);
      if (!calls || calls->empty()) return false;
      places.insert_range(*calls);
      continue;
    }
    const bool loops = IsOneOf(parent, {"scf.for"});
    if (!loops && !IsBranch(parent) && !RunsItsRegionOnce(parent)) return false;
    llvm::append_range(pending, parent->getOperands().take_front(loops ? kLoopControlOperands : 1));
    places.insert(parent);
  }
  return true;
}

bool AddInputsOfArgument(mlir::BlockArgument argument, llvm::SmallVector<mlir::Value>& pending) {
  mlir::Operation* op = argument.getOwner()->getParentOp();
  const unsigned index = argument.getArgNumber();
  if (IsOneOf(op, {"scf.for"}) && index == 0) {
    llvm::append_range(pending, op->getOperands().take_front(kLoopControlOperands));
    return true;
  }
  auto function = llvm::dyn_cast<Function>(op);
  if (!function || !argument.getOwner()->isEntryBlock() || index >= function.getNumArguments())
    return false;
  if (IsKernel(op)) return true;
  const auto calls = CallsOf(op);
  if (!calls || calls->empty()) return false;
  // Threads that come from different calls may bring different values.
  return llvm::all_of(*calls, [&](mlir::Operation* call) {
    pending.push_back(call->getOperand(index));
    return AddControl(call, pending);
  });
}

// Adds to `pending` what `value` is computed from. False if it may differ although those do not.
bool AddInputs(mlir::Value value, llvm::SmallVector<mlir::Value>& pending) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) return AddInputsOfArgument(llvm::cast<mlir::BlockArgument>(value), pending);
  llvm::append_range(pending, op->getOperands());
  // Threads that read one address agree, unless they race. Only kernels' arguments get here.
  if (IsOneOf(op, {"memref.load", "vector.load"})) return true;
  return op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op) &&
         StartsAsOneOf(
             op, {"affine.", "arith.", "index.", "math.", "memref.", "vector.", "gpu.block_dim",
                  "gpu.block_id", "gpu.cluster_", "gpu.grid_dim", "nvvm.read.ptx.sreg.ctaid",
                  "nvvm.read.ptx.sreg.nctaid", "nvvm.read.ptx.sreg.ntid"});
}

bool AreUniform(llvm::SmallVector<mlir::Value> pending) {
  llvm::DenseSet<mlir::Value> seen;
  while (!pending.empty()) {
    const mlir::Value value = pending.pop_back_val();
    if (seen.insert(value).second && !AddInputs(value, pending)) return false;
  }
  return true;
}

// Whether `op` may run more than once within one call of its function. A parent of an unknown kind
// counts as a loop.
bool IsInLoop(mlir::Operation* op) {
  while (!op->getBlock()->isReachable(op->getBlock())) {
    mlir::Operation* parent = op->getParentOp();
    if (llvm::isa<Function>(parent)) return false;
    if (!IsBranch(parent) && !RunsItsRegionOnce(parent)) return true;
    op = parent;
  }
  return true;
}

}  // namespace

bool IsUniform(mlir::Value value) { return AreUniform({value}); }

bool RunsUniformly(mlir::Operation* op) {
  llvm::SmallVector<mlir::Value> conditions;
  return AddControl(op, conditions) && AreUniform(conditions);
}

bool MayRunAgain(mlir::Operation* op) {
  // Two chains of calls that meet in one function may both run.
  llvm::DenseSet<mlir::Operation*> seen;
  llvm::SmallVector<mlir::Operation*> pending = {op};
  while (!pending.empty()) {
    mlir::Operation* place = pending.pop_back_val();
    if (IsInLoop(place)) return true;
    mlir::Operation* function = place->getParentOfType<Function>();
    if (!seen.insert(function).second) return true;
    if (IsKernel(function)) continue;
    const auto calls = CallsOf(function);
    if (!calls) return true;
    pending.append(*calls);
  }
  return false;
}

}  // namespace cubinet
