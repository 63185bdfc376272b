#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/SCF/Utils/Utils.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/llvm/passes/facts.h"
#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

// A thread's registers hold no more.
constexpr uint64_t kMaxBytes = 1024;
// Of one unrolled loop.
constexpr uint64_t kMaxOperations = 8192;

bool IsSmallAndPrivate(mlir::Value buffer) {
  auto type = llvm::dyn_cast<mlir::MemRefType>(buffer.getType());
  if (!type || !type.hasStaticShape() || IsShared(type) ||
      BytesOf(type, {}).value_or(UINT64_MAX) > kMaxBytes)
    return false;
  auto kernel = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(buffer.getParentBlock()->getParentOp());
  return buffer.getDefiningOp<mlir::memref::AllocaOp>() ||
         (kernel && llvm::is_contained(kernel.getPrivateAttributions(), buffer));
}

bool IndexesPrivateBuffer(mlir::Value counter) {
  llvm::SetVector<mlir::Value> derived(&counter, &counter + 1);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (mlir::Operation* user : derived[i].getUsers()) {
      if (llvm::any_of(user->getOperands(),
                       [](mlir::Value each) { return IsSmallAndPrivate(BufferOf(each)); }))
        return true;
      if (user->getNumResults() == 1 && user->getResult(0).getType().isIntOrIndex() &&
          mlir::isPure(user))
        derived.insert(user->getResult(0));
    }
  }
  return false;
}

}  // namespace

bool UnrollPrivateBuffers(mlir::ModuleOp module, const CodeSettings& settings) {
  // LLVM keeps in registers only what is allocated at a function's entry.
  module.walk([](mlir::memref::AllocaOp buffer) {
    if (!IsSmallAndPrivate(buffer)) return;
    RaiseAlignment(buffer, kWideBytes);
    auto function = buffer->getParentOfType<mlir::FunctionOpInterface>();
    if (function && buffer->getNumOperands() == 0 && !Escapes(buffer))
      buffer->moveBefore(&function.front(), function.front().begin());
  });
  if (settings.optimization < 2) return true;
  module.walk([](mlir::scf::ForOp loop) {
    const std::optional<llvm::APInt> rounds = loop.getStaticTripCount();
    if (!rounds || rounds->ule(1) || rounds->ugt(kMaxBytes) ||
        !IndexesPrivateBuffer(loop.getInductionVar()))
      return;
    uint64_t operations = 0;
    loop.walk([&](mlir::Operation*) { ++operations; });
    // A loop that stays is only slower.
    if (operations * rounds->getZExtValue() <= kMaxOperations) (void)mlir::loopUnrollFull(loop);
  });
  return true;
}

}  // namespace cubinet
