// Registers cannot be indexed at run time, so a thread's private buffer stays in memory unless
// every index into it is a constant. Unrolling the loops that index it makes them so.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/Matchers.h>

#include "compiler/mlir/analysis/aliases.h"
#include "compiler/mlir/analysis/alignment.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;

// A thread's registers hold no more.
constexpr uint64_t kMaxBytes = 1024;
// These limit one unrolled loop.
constexpr uint64_t kMaxOperations = 8192;
constexpr uint64_t kMaxRounds = kMaxBytes;

bool IsSmallAndPrivate(mlir::Value buffer) {
  auto type = llvm::dyn_cast<mlir::MemRefType>(buffer.getType());
  if (!type || !type.hasStaticShape() || IsShared(type) ||
      BytesOf(type, {}, buffer.getParentBlock()->getParentOp()).value_or(UINT64_MAX) > kMaxBytes)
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

// The value of a constant as the loop compares it, with two more bits for sums and differences.
std::optional<llvm::APInt> ConstantIn(mlir::scf::ForOp loop, mlir::Value value) {
  llvm::APInt number;
  if (!mlir::matchPattern(value, mlir::m_ConstantInt(&number))) return std::nullopt;
  if (value.getType().isIndex()) number = number.sextOrTrunc(IndexBits(loop));
  const unsigned bits = number.getBitWidth() + 2;
  return loop.getUnsignedCmp() ? number.zext(bits) : number.sext(bits);
}

// From the lower bound to the upper one.
std::optional<llvm::APInt> SpanOf(mlir::scf::ForOp loop) {
  const std::optional<llvm::APInt> from = ConstantIn(loop, loop.getLowerBound());
  const std::optional<llvm::APInt> to = ConstantIn(loop, loop.getUpperBound());
  if (from && to) return *to - *from;
  auto sum = loop.getUpperBound().getDefiningOp<arith::AddIOp>();
  if (!sum || sum.getLhs() != loop.getLowerBound() ||
      !(loop.getUnsignedCmp() ? sum.hasNoUnsignedWrap() : sum.hasNoSignedWrap()))
    return std::nullopt;
  return ConstantIn(loop, sum.getRhs());
}

// 0 unless constants say it. The stock count and the stock unrolling overflow in the counter's
// type, and read unsigned bounds as signed.
uint64_t RoundsOf(mlir::scf::ForOp loop) {
  const std::optional<llvm::APInt> span = SpanOf(loop);
  const std::optional<llvm::APInt> step = ConstantIn(loop, loop.getStep());
  if (!span || !step || !span->isStrictlyPositive() || !step->isStrictlyPositive()) return 0;
  return ((*span - 1).udiv(*step) + 1).getLimitedValue();
}

void Unroll(mlir::scf::ForOp loop, uint64_t rounds) {
  mlir::ImplicitLocOpBuilder b(loop.getLoc(), loop);
  mlir::Value counter = loop.getLowerBound();
  llvm::SmallVector<mlir::Value> carried(loop.getInitArgs());
  for (uint64_t round = 0; round < rounds; ++round) {
    if (round != 0) counter = b.createOrFold<arith::AddIOp>(counter, loop.getStep());
    mlir::IRMapping copies;
    copies.map(loop.getInductionVar(), counter);
    copies.map(loop.getRegionIterArgs(), carried);
    for (mlir::Operation& op : loop.getBody()->without_terminator()) b.clone(op, copies);
    for (const auto [index, value] : llvm::enumerate(loop.getYieldedValues()))
      carried[index] = copies.lookupOrDefault(value);
  }
  loop->replaceAllUsesWith(carried);
  loop.erase();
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
    const uint64_t rounds = RoundsOf(loop);
    if (rounds <= 1 || rounds > kMaxRounds || !IndexesPrivateBuffer(loop.getInductionVar())) return;
    uint64_t operations = 0;
    loop.walk([&](mlir::Operation*) { ++operations; });
    // A loop that stays is only slower.
    if (operations * rounds <= kMaxOperations) Unroll(loop, rounds);
  });
  return true;
}

}  // namespace cubinet
