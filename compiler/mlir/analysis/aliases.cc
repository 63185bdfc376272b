#include "compiler/mlir/analysis/aliases.h"

#include <mlir/Interfaces/CallInterfaces.h>
#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>
#include <mlir/Interfaces/ViewLikeInterface.h>

#include "compiler/mlir/analysis/ir_queries.h"

namespace cubinet {
namespace {

using Function = mlir::FunctionOpInterface;

bool IsMemref(mlir::Value value) { return llvm::isa<mlir::BaseMemRefType>(value.getType()); }

// Whether `use` is the value that an operation writes to memory, and not the place where it does.
bool IsStoredValue(mlir::OpOperand& use) {
  mlir::Operation* user = use.getOwner();
  if (IsOneOf(user, {"llvm.atomicrmw", "llvm.cmpxchg"})) return use.getOperandNumber() != 0;
  if (IsOneOf(user, {"vector.compressstore", "vector.maskedstore", "vector.scatter"}))
    return use.getOperandNumber() + 1 == user->getNumOperands();
  return use.getOperandNumber() == 0 &&
         IsOneOf(user, {"affine.store", "llvm.store", "memref.atomic_rmw", "memref.store",
                        "vector.store", "vector.transfer_write"});
}

// Whether `result` may hold the address that its operation gets as `alias`.
bool PassesOn(mlir::Value alias, mlir::OpResult result) {
  mlir::Operation* op = result.getOwner();
  if (IsMemref(result)) return true;
  if (op->getNumRegions() != 0) return result.getType() == alias.getType();
  if (IsMemref(alias))
    return IsOneOf(op,
                   {"builtin.unrealized_conversion_cast", "memref.extract_aligned_pointer_as_index",
                    "nvgpu.warpgroup.generate.descriptor"});
  return !result.getType().isInteger(1) &&
         (mlir::isMemoryEffectFree(op) || IsOneOf(op, {"nvvm.mapa"}));
}

// Null unless `op` calls a function that has a body here.
Function CalleeOf(mlir::Operation* op) {
  auto call = llvm::dyn_cast<mlir::CallOpInterface>(op);
  auto callee = call ? llvm::dyn_cast_or_null<Function>(call.resolveCallable()) : nullptr;
  return callee && !callee.isExternal() ? callee : nullptr;
}

}  // namespace

mlir::Value BufferOf(mlir::Value value) {
  // This ends when a step finds no new value. Unreachable code may even form a cycle.
  for (llvm::DenseSet<mlir::Value> seen; seen.insert(value).second;) {
    mlir::Operation* op = value.getDefiningOp();
    if (llvm::isa_and_nonnull<mlir::ViewLikeOpInterface>(op) ||
        IsOneOf(op, {"arith.index_cast", "arith.index_castui", "llvm.inttoptr",
                     "memref.extract_aligned_pointer_as_index", "memref.transpose"}))
      value = op->getOperand(0);
  }
  return value;
}

std::optional<llvm::SetVector<mlir::Value>> AliasesOf(mlir::Value buffer) {
  mlir::Operation* home = buffer.getParentRegion()->getParentOfType<Function>();
  llvm::SetVector<mlir::Value> aliases(&buffer, &buffer + 1);
  llvm::SmallVector<mlir::Operation*> calls;
  llvm::DenseSet<mlir::Operation*> returning_functions;
  for (size_t i = 0; i < aliases.size(); ++i) {
    const mlir::Value alias = aliases[i];
    for (mlir::OpOperand& use : alias.getUses()) {
      mlir::Operation* user = use.getOwner();
      if (IsOneOf(user, {"func.return", "llvm.return"}) && user->getParentOp() != home) {
        returning_functions.insert(user->getParentOp());
      } else if (user->hasTrait<mlir::OpTrait::IsTerminator>() || IsStoredValue(use)) {
        return std::nullopt;
      } else if (Function callee = CalleeOf(user)) {
        calls.push_back(user);
        if (use.getOperandNumber() < callee.getNumArguments())
          aliases.insert(callee.getArgument(use.getOperandNumber()));
      } else {
        for (const mlir::OpResult result : user->getResults()) {
          if (PassesOn(alias, result)) aliases.insert(result);
        }
        for (mlir::Region& region : user->getRegions()) {
          for (const mlir::Value argument : region.getArguments()) {
            if (argument.getType() == alias.getType()) aliases.insert(argument);
          }
        }
      }
    }
    // A callee that returns an alias makes aliases of the results of the calls that passed one in.
    for (mlir::Operation* call : calls) {
      if (returning_functions.contains(CalleeOf(call))) aliases.insert_range(call->getResults());
    }
  }
  return aliases;
}

}  // namespace cubinet
