// Each run of a workgroup allocation is a new buffer to the program, but all get the same memory.
// A fast thread must not write the new one while a slow one still reads the last.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/aliases.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/uniformity.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

using Function = mlir::FunctionOpInterface;

bool IsRecursive(Function function) {
  return llvm::any_of(Reachable(function), [&](mlir::Operation* callee) {
    return !mlir::SymbolTable::symbolKnownUseEmpty(function.getNameAttr(), callee);
  });
}

// Whether a barrier of `block` comes before all of `users`, or after them all.
bool HasBarrierAround(mlir::Block& block, llvm::ArrayRef<mlir::Operation*> users) {
  return llvm::any_of(block, [&](mlir::Operation& barrier) {
    if (!IsOneOf(&barrier, {"gpu.barrier", "nvvm.barrier0"})) return false;
    const size_t before = llvm::count_if(users, [&](mlir::Operation* user) {
      mlir::Operation* holder = block.findAncestorOpInBlock(*user);
      return holder != nullptr && holder->isBeforeInBlock(&barrier);
    });
    return before == 0 || before == users.size();
  });
}

// Makes sure that a barrier separates two runs of the allocation. Gives the reason if that cannot
// be done, and otherwise null.
const char* Guard(mlir::Operation* allocation) {
  auto function = allocation->getParentOfType<Function>();
  const auto aliases = AliasesOf(allocation->getResult(0));
  if (!aliases || IsRecursive(function))
    return "it may run again while its last buffer is still in use. Move it to the top of the "
           "kernel";
  llvm::SmallVector<mlir::Operation*> users;
  for (const mlir::Value alias : *aliases) {
    for (mlir::Operation* user : alias.getUsers()) {
      if (function->isAncestor(user) && !IsOneOf(user, {"memref.dealloc"})) users.push_back(user);
    }
  }
  // Every run passes each of these once.
  llvm::SmallVector<mlir::Operation*> places = {allocation};
  while (IsBranch(places.back()->getParentOp())) places.push_back(places.back()->getParentOp());
  if (users.empty() || llvm::any_of(places, [&](mlir::Operation* place) {
        return HasBarrierAround(*place->getBlock(), users);
      }))
    return nullptr;
  for (mlir::Operation* place : places) {
    if (!RunsUniformly(place)) continue;
    mlir::OpBuilder builder(place);
    mlir::gpu::BarrierOp::create(builder, allocation->getLoc());
    return nullptr;
  }
  return "it may run again on the same memory, and it cannot be shown that all threads of a block "
         "would get to a barrier here. Put a gpu.barrier after its last use, or move it to the top "
         "of the kernel";
}

}  // namespace

bool GuardSharedReuse(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    if (!IsSharedAllocation(op) || !op->getParentOfType<Function>() || !MayRunAgain(op)) return;
    if (const char* obstacle = Guard(op)) {
      op->emitError() << "this '" << op->getName()
                      << "' of workgroup memory cannot be planned: " << obstacle;
      good = false;
    }
  });
  return good;
}

}  // namespace cubinet
