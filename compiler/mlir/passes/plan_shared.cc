// The stock lowering turns a memref.alloc of workgroup memory into a call of malloc. This pass
// gives each such allocation a place in the kernel's dynamic shared memory, which, unlike static
// shared memory, may exceed 48 KiB on every target.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/alignment.h"
#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/analysis/uniformity.h"
#include "compiler/mlir/passes/passes.h"
#include "core/types/target_limits.h"

namespace cubinet {
namespace {

namespace gpu = mlir::gpu;
namespace memref = mlir::memref;
using Function = mlir::FunctionOpInterface;

constexpr uint64_t kLeastAlignment = 16;
// Far past any limit, and small enough that sums cannot overflow.
constexpr uint64_t kMaxBytes = uint64_t{1} << 40;

mlir::MemRefType TypeOf(mlir::Operation* allocation) {
  return llvm::cast<mlir::MemRefType>(allocation->getResult(0).getType());
}

uint64_t NumberOn(mlir::Operation* op, llvm::StringRef name) {
  return std::min(NumberIn(op->getAttr(name), 0), kMaxBytes);
}

uint64_t SizeOf(mlir::Operation* allocation) {
  return std::min(*BytesOf(TypeOf(allocation), allocation->getOperands(), allocation), kMaxBytes);
}

uint64_t AlignmentOf(mlir::Operation* allocation) {
  return std::max({kLeastAlignment, NumberOn(allocation, "alignment"),
                   llvm::PowerOf2Ceil(*BytesOf(TypeOf(allocation).getElementType(), allocation))});
}

bool CheckAllocation(mlir::Operation* op) {
  const char* obstacle = nullptr;
  if (!TypeOf(op).getLayout().isIdentity()) {
    obstacle = "it has a layout. Allocate it without one, and use memref.reinterpret_cast";
  } else if (!BytesOf(TypeOf(op).getElementType(), op)) {
    obstacle = "its elements have no known size. Use integers, floats, complex numbers or vectors";
  } else if (!BytesOf(TypeOf(op), op->getOperands(), op)) {
    obstacle =
        "its size is not constant. Use gpu.dynamic_shared_memory, and give the size at the launch";
  }
  if (obstacle != nullptr)
    op->emitError() << "this '" << op->getName()
                    << "' of workgroup memory cannot be planned: " << obstacle;
  return obstacle == nullptr;
}

// Each gpu.module has a plan of its own, so a function of another one would overwrite its caller's
// buffers.
bool CheckDeclaration(mlir::Operation* declaration) {
  bool shares = false;
  for (mlir::Operation* definition : NamesakesOf(declaration)) {
    for (mlir::Operation* function : Reachable(definition)) {
      function->walk([&](mlir::Operation* op) {
        if (IsSharedAllocation(op) || llvm::isa<gpu::DynamicSharedMemoryOp>(op)) shares = true;
      });
    }
  }
  if (shares)
    declaration->emitError(
        "this function of another gpu.module uses dynamic shared memory, which cannot be planned "
        "across modules. Define it in this one");
  return !shares;
}

class Plan {
 public:
  explicit Plan(bool merge) : merge_(merge) {}

  // Places the allocations of `region` from `offset` on, and gives where they end.
  uint64_t Place(mlir::Region& region, uint64_t offset) {
    for (mlir::Operation& op : region.getOps()) {
      if (IsSharedAllocation(&op)) {
        offset = llvm::alignTo(offset, AlignmentOf(&op));
        offsets[&op] = offset;
        offset += SizeOf(&op);
      }
      const uint64_t start = offset;
      const bool overlap = DecideOverlap(&op);
      for (mlir::Region& inner : op.getRegions())
        offset = std::max(offset, Place(inner, overlap ? start : offset));
    }
    return offset;
  }

  void Apply() {
    for (mlir::Operation* branch : kept_apart_)
      branch->emitRemark() << "these branches do not share their memory: it cannot be shown that "
                              "all threads of a block take the same one";
    for (mlir::Operation* branch : overlapping_) {
      // Slower threads may still be in another branch, of the round before.
      if (!MayRunAgain(branch)) continue;
      mlir::OpBuilder builder(branch);
      gpu::BarrierOp::create(builder, branch->getLoc());
    }
    for (const auto& [allocation, offset] : offsets) Replace(allocation, offset);
  }

  llvm::MapVector<mlir::Operation*, uint64_t> offsets;

 private:
  // Whether the regions of `op` may share their memory, which they may if all threads of a block
  // take the same one. The decision is kept for Apply().
  bool DecideOverlap(mlir::Operation* op) {
    const auto allocates = [](mlir::Region& region) {
      return region
          .walk([](mlir::Operation* each) {
            return IsSharedAllocation(each) ? mlir::WalkResult::interrupt()
                                            : mlir::WalkResult::advance();
          })
          .wasInterrupted();
    };
    if (!merge_ || !IsBranch(op) || llvm::count_if(op->getRegions(), allocates) < 2) return false;
    const bool exclusive = IsUniform(op->getOperand(0)) && (!MayRunAgain(op) || RunsUniformly(op));
    if (exclusive) {
      overlapping_.push_back(op);
    } else {
      kept_apart_.push_back(op);
    }
    return exclusive;
  }

  static void Replace(mlir::Operation* allocation, uint64_t offset) {
    mlir::ImplicitLocOpBuilder b(allocation->getLoc(), allocation);
    const auto space = gpu::AddressSpaceAttr::get(b.getContext(), gpu::AddressSpace::Workgroup);
    const auto bytes = mlir::MemRefType::get({mlir::ShapedType::kDynamic}, b.getI8Type(),
                                             mlir::AffineMap(), space);
    const mlir::Value whole = gpu::DynamicSharedMemoryOp::create(b, bytes);
    RaiseAlignment(whole, AlignmentOf(allocation));
    const mlir::MemRefType type =
        mlir::MemRefType::Builder(TypeOf(allocation)).setMemorySpace(space);
    mlir::Value view = memref::ViewOp::create(
        b, type, whole, mlir::arith::ConstantIndexOp::create(b, offset), allocation->getOperands());
    if (type != TypeOf(allocation))
      view = memref::MemorySpaceCastOp::create(b, TypeOf(allocation), view);
    allocation->getResult(0).replaceAllUsesWith(view);
    allocation->erase();
  }

  const bool merge_;
  llvm::SmallVector<mlir::Operation*> overlapping_;
  llvm::SmallVector<mlir::Operation*> kept_apart_;
};

bool CheckFits(Function kernel, uint64_t end, uint64_t end_if_merged,
               llvm::ArrayRef<mlir::Operation*> allocations, const CodeSettings& settings) {
  const uint64_t limit = TargetLimits::Of(settings.target.number()).shared_bytes_per_block;
  if (end <= limit) return true;
  mlir::InFlightDiagnostic error = kernel.emitError();
  error << kernel.getName() << " needs " << end << " bytes of shared memory, and a block on "
        << settings.target.Name() << " has at most " << limit;
  if (end_if_merged < end) error << "; with --merge-branch-smem it would need " << end_if_merged;
  if (const uint64_t own = NumberOn(kernel, kDynamicSharedAttribute))
    error.attachNote() << own << " bytes of gpu.dynamic_shared_memory";
  for (mlir::Operation* allocation : allocations)
    error.attachNote(allocation->getLoc())
        << SizeOf(allocation) << " bytes for " << TypeOf(allocation);
  return false;
}

// The memory holds what kernels address themselves, then the allocations of all other functions,
// which have one place whoever calls them, and then the kernel's.
bool PlanModule(gpu::GPUModuleOp device, const CodeSettings& settings) {
  Plan plan(settings.merge_branch_smem);
  uint64_t helpers_end = 0;
  for (Function function : device.getOps<Function>())
    helpers_end = std::max(helpers_end, NumberOn(function, kDynamicSharedAttribute));
  for (Function function : device.getOps<Function>()) {
    if (!IsKernel(function)) helpers_end = plan.Place(function.getFunctionBody(), helpers_end);
  }
  for (Function kernel : device.getOps<Function>()) {
    if (!IsKernel(kernel)) continue;
    llvm::SmallVector<mlir::Operation*> allocations;
    uint64_t start = NumberOn(kernel, kDynamicSharedAttribute);

    for (mlir::Operation* function : Reachable(kernel)) {
      function->walk([&](mlir::Operation* op) {
        if (IsSharedAllocation(op)) allocations.push_back(op);
        if (function != kernel && IsSharedAllocation(op)) start = helpers_end;
      });
    }
    if (allocations.empty()) continue;
    if (kernel->hasAttr(kOpenEndedAttribute)) {
      allocations[0]->emitError() << "this allocation has no safe place: " << kernel.getName()
                                  << " also uses dynamic shared memory to an extent that is "
                                     "not constant. Allocate that part too";
      return false;
    }
    const uint64_t end = plan.Place(kernel.getFunctionBody(), start);
    const uint64_t end_if_merged = Plan(/*merge=*/true).Place(kernel.getFunctionBody(), start);
    if (!CheckFits(kernel, end, end_if_merged, allocations, settings)) return false;
    kernel->setAttr(kDynamicSharedAttribute, mlir::Builder(kernel).getI64IntegerAttr(end));
  }
  plan.Apply();
  return true;
}

}  // namespace

bool PlanShared(mlir::ModuleOp module, const CodeSettings& settings) {
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    if (llvm::isa<memref::DeallocOp>(op) && IsShared(op->getOperand(0).getType())) {
      op->erase();
      return;
    }
    if (IsSharedAllocation(op) && !CheckAllocation(op)) good = false;
    if (llvm::isa<Function>(op) && IsDeclaration(op) && !CheckDeclaration(op)) good = false;
  });
  if (!good) return false;
  for (gpu::GPUModuleOp device : module.getOps<gpu::GPUModuleOp>()) {
    if (!PlanModule(device, settings)) return false;
  }
  return true;
}

}  // namespace cubinet
