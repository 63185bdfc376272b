// Which threads get to an operation, and how often.

#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/attributes.h"

namespace cubinet {
namespace {

using Function = mlir::FunctionOpInterface;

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
    llvm::append_range(pending, parent->getOperands().take_front(loops ? 3 : 1));
    places.insert(parent);
  }
  return true;
}

bool AddInputsOfArgument(mlir::BlockArgument argument, llvm::SmallVector<mlir::Value>& pending) {
  mlir::Operation* op = argument.getOwner()->getParentOp();
  const unsigned index = argument.getArgNumber();
  if (IsOneOf(op, {"scf.for"}) && index == 0) {
    llvm::append_range(pending, op->getOperands().take_front(3));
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
  for (llvm::DenseSet<mlir::Value> seen; !pending.empty();) {
    const mlir::Value value = pending.pop_back_val();
    if (seen.insert(value).second && !AddInputs(value, pending)) return false;
  }
  return true;
}

// Within one call of its function.
bool IsInLoop(mlir::Operation* op) {
  for (; !op->getBlock()->isReachable(op->getBlock()); op = op->getParentOp()) {
    if (llvm::isa<Function>(op->getParentOp())) return false;
    if (!IsBranch(op->getParentOp()) && !RunsItsRegionOnce(op->getParentOp())) break;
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
  for (llvm::SmallVector<mlir::Operation*> pending = {op}; !pending.empty();) {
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
