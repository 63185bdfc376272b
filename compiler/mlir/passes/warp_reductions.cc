// The stock lowering of gpu.subgroup_reduce shuffles among 32 lanes. A block's last warp may have
// fewer, and a branch or a loop may leave some out.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/GPU/Utils/GPUUtils.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/uniformity.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;
namespace gpu = mlir::gpu;
namespace scf = mlir::scf;
namespace vector = mlir::vector;
using Builder = mlir::ImplicitLocOpBuilder;
using enum arith::CmpIPredicate;

constexpr unsigned kWordBits = 32;
constexpr uint32_t kAllLanes = UINT32_MAX;

mlir::Value Word(Builder& b, uint32_t number) {
  return arith::ConstantIntOp::create(b, static_cast<int32_t>(number), kWordBits);
}

mlir::Value Intrinsic(Builder& b, llvm::StringRef name, mlir::ValueRange operands) {
  return mlir::LLVM::CallIntrinsicOp::create(b, b.getI32Type(),
                                             b.getStringAttr("llvm.nvvm." + name), operands)
      .getResult(0);
}

// Those of `lanes` that exist, have not exited, and for which `condition` holds.
mlir::Value Ballot(Builder& b, mlir::Value lanes, mlir::Value condition) {
  return Intrinsic(b, "vote.ballot.sync", {lanes, condition});
}

// The lanes that run an operation together. The hardware's active mask would not do: it holds those
// that happen to be in step, which may be fewer.
class Lanes {
 public:
  // Null if that is not known.
  mlir::Value At(mlir::Operation* op) {
    if (const mlir::Value known = known_.lookup(op->getBlock())) return known;
    const mlir::Value lanes = Find(op);
    known_[op->getBlock()] = lanes;
    return lanes;
  }

 private:
  mlir::Value Find(mlir::Operation* op) {
    Builder b = Builder::atBlockBegin(op->getLoc(), op->getBlock());
    if (RunsUniformly(op)) return Word(b, kAllLanes);
    mlir::Operation* parent = op->getParentOp();
    if (!llvm::isa<scf::ForOp>(parent) && !IsBranch(parent)) return {};
    const mlir::Value outer = At(parent);
    if (!outer) return {};
    b.setInsertionPoint(parent);
    if (auto loop = llvm::dyn_cast<scf::ForOp>(parent)) return InLoop(b, loop, outer);
    return Ballot(b, outer, Enters(b, *op->getParentRegion()));
  }

  static mlir::Value Enters(Builder& b, mlir::Region& region) {
    const mlir::Value selector = region.getParentOp()->getOperand(0);
    auto choice = llvm::dyn_cast<scf::IndexSwitchOp>(region.getParentOp());
    const unsigned number = region.getRegionNumber();
    if (!choice)
      return arith::CmpIOp::create(b, eq, selector,
                                   arith::ConstantIntOp::create(b, number == 0, 1));
    const auto compare = [&](arith::CmpIPredicate how, int64_t value) -> mlir::Value {
      return arith::CmpIOp::create(b, how, selector, arith::ConstantIndexOp::create(b, value));
    };
    // The default region is the first.
    if (number != 0) return compare(eq, choice.getCases()[number - 1]);
    mlir::Value none = arith::ConstantIntOp::create(b, 1, 1);
    for (const int64_t value : choice.getCases())
      none = arith::AndIOp::create(b, none, compare(ne, value));
    return none;
  }

  // Each round's lanes vote on who runs the next.
  static mlir::Value InLoop(Builder& b, scf::ForOp loop, mlir::Value outer) {
    const auto runs = [&](mlir::Value counter) {
      return arith::CmpIOp::create(b, loop.getUnsignedCmp() ? ult : slt, counter,
                                   loop.getUpperBound());
    };
    const mlir::Value first = Ballot(b, outer, runs(loop.getLowerBound()));
    const mlir::Value lanes = loop.getBody()->addArgument(first.getType(), loop.getLoc());
    mlir::Operation* yield = loop.getBody()->getTerminator();
    b.setInsertionPoint(yield);
    const mlir::Value next = arith::AddIOp::create(b, loop.getInductionVar(), loop.getStep());
    yield->insertOperands(yield->getNumOperands(), Ballot(b, lanes, runs(next)));

    // The body is moved whole, so that what is known of its block and arguments stays valid.
    b.setInsertionPoint(loop);
    llvm::SmallVector<mlir::Value> carried(loop.getInitArgs());
    carried.push_back(first);
    auto longer =
        scf::ForOp::create(b, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(), carried);
    longer->setAttrs(loop->getAttrDictionary());
    longer.getRegion().takeBody(loop.getRegion());
    loop->replaceAllUsesWith(longer.getResults().drop_back());
    loop.erase();
    return lanes;
  }

  llvm::DenseMap<mlir::Block*, mlir::Value> known_;
};

mlir::Value ReadLane(Builder& b, mlir::Value value, mlir::Value lanes, mlir::Value lane) {
  if (llvm::isa<mlir::VectorType>(value.getType())) {
    llvm::SmallVector<mlir::Value> elements = vector::ToElementsOp::create(b, value).getElements();
    for (mlir::Value& element : elements) element = ReadLane(b, element, lanes, lane);
    return vector::FromElementsOp::create(b, value.getType(), elements);
  }
  const unsigned bits = value.getType().getIntOrFloatBitWidth();
  const mlir::Type integer = b.getIntegerType(bits);
  const auto words = mlir::VectorType::get(llvm::divideCeil(bits, kWordBits), b.getI32Type());
  const mlir::Type whole = b.getIntegerType(llvm::alignTo(bits, kWordBits));
  mlir::Value raw = arith::BitcastOp::create(b, integer, value);
  if (whole != integer) raw = arith::ExtUIOp::create(b, whole, raw);
  if (bits <= kWordBits) {
    raw = Intrinsic(b, "shfl.sync.idx.i32", {lanes, raw, lane, Word(b, kWarpSize - 1)});
  } else {
    raw = mlir::LLVM::BitcastOp::create(
        b, whole, ReadLane(b, mlir::LLVM::BitcastOp::create(b, words, raw), lanes, lane));
  }
  if (whole != integer) raw = arith::TruncIOp::create(b, integer, raw);
  return arith::BitcastOp::create(b, value.getType(), raw);
}

uint64_t SpanOf(gpu::SubgroupReduceOp op) {
  return uint64_t{op.getClusterSize().value_or(kWarpSize)} * op.getClusterStride();
}

// A butterfly with holes. All lanes of a group hold the group's result so far, so a lane may read
// any member of the neighbouring group, and skips a group that has none.
mlir::Value ReduceOver(Builder& b, gpu::SubgroupReduceOp op, mlir::Value lanes) {
  const mlir::Value lane = Intrinsic(b, "read.ptx.sreg.laneid", {});
  const uint32_t stride = op.getClusterStride();
  mlir::Value result = op.getValue();
  uint32_t group = 1;
  for (uint32_t distance = stride; distance < SpanOf(op); distance *= 2) {
    const mlir::Value opposite = arith::XOrIOp::create(b, lane, Word(b, distance));
    const mlir::Value start = arith::AndIOp::create(b, opposite, Word(b, ~(distance - stride)));
    const mlir::Value neighbours =
        arith::AndIOp::create(b, lanes, arith::ShLIOp::create(b, Word(b, group), start));
    const mlir::Value any = arith::CmpIOp::create(b, ne, neighbours, Word(b, 0));
    const mlir::Value lowest =
        mlir::LLVM::CountTrailingZerosOp::create(b, b.getI32Type(), neighbours, false);
    const mlir::Value other =
        ReadLane(b, result, lanes, arith::SelectOp::create(b, any, lowest, lane));
    const mlir::Value both = vector::makeArithReduction(
        b, op.getLoc(), gpu::convertReductionKind(op.getOp()), result, other);
    result = arith::SelectOp::create(b, any, both, result);
    group |= group << distance;
  }
  return result;
}

bool HasWholeWarps(mlir::Operation* function) {
  return llvm::any_of(std::array{"known_block_size", "gpu.known_block_size", "nvvm.reqntid"},
                      [&](const char* name) {
                        auto sizes = function->getAttrOfType<mlir::DenseI32ArrayAttr>(name);
                        if (!sizes) return false;
                        uint64_t threads = 1;
                        for (const int32_t size : sizes.asArrayRef()) threads *= size;
                        return threads % kWarpSize == 0;
                      });
}

bool Lower(gpu::SubgroupReduceOp op, Lanes& lanes, bool threads_exit) {
  auto function = op->getParentOfType<mlir::FunctionOpInterface>();
  if (!function) return true;
  if (SpanOf(op) > kWarpSize) {
    op.emitError() << "this cluster spans " << SpanOf(op)
                   << " lanes; make its size times its stride at most " << kWarpSize;
    return false;
  }
  const bool stock_takes_it =
      mlir::getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth() <= kWordBits;
  if (stock_takes_it && HasWholeWarps(function) &&
      (op.getUniform() || (!threads_exit && RunsUniformly(op))))
    return true;
  Builder b(op.getLoc(), op.getContext());
  mlir::Value members = op.getUniform() ? mlir::Value() : lanes.At(op);
  if (!op.getUniform() && !members) {
    op.emitError(
        "it is not known which lanes of a warp run this reduction. If all or none do, mark it "
        "uniform; if not, put it in the kernel under scf.if, scf.index_switch and scf.for only");
    return false;
  }
  b.setInsertionPoint(op);
  members =
      Ballot(b, members ? members : Word(b, kAllLanes), arith::ConstantIntOp::create(b, 1, 1));
  if (!stock_takes_it) {
    op.replaceAllUsesWith(ReduceOver(b, op, members));
    op.erase();
    return true;
  }
  // A full warp takes the stock shuffles, and only one that lacks lanes takes the longer path.
  auto whole =
      scf::IfOp::create(b, op.getType(), arith::CmpIOp::create(b, eq, members, Word(b, kAllLanes)),
                        /*withElseRegion=*/true);
  op.replaceAllUsesWith(whole.getResult(0));
  b.setInsertionPointToStart(whole.thenBlock());
  op->moveBefore(scf::YieldOp::create(b, op.getResult()));
  b.setInsertionPointToStart(whole.elseBlock());
  scf::YieldOp::create(b, ReduceOver(b, op, members));
  return true;
}

}  // namespace

bool MaskWarpReductions(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  llvm::SmallVector<gpu::SubgroupReduceOp> reductions;
  bool threads_exit = false;
  module.walk([&](mlir::Operation* op) {
    if (auto reduction = llvm::dyn_cast<gpu::SubgroupReduceOp>(op)) reductions.push_back(reduction);
    if (IsOneOf(op, {"nvvm.exit"})) threads_exit = true;
  });
  Lanes lanes;
  bool good = true;
  for (const gpu::SubgroupReduceOp op : reductions) {
    if (!Lower(op, lanes, threads_exit)) good = false;
  }
  return good;
}

}  // namespace cubinet
