// TMA, asynchronous copies, mbarriers and matrix instructions need more alignment than their
// element types give. This pass collects those needs, raises the alignment of the buffers behind
// them, and refuses an operand that is provably misaligned even then.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMTypes.h>
#include <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/aliases.h"
#include "compiler/mlir/analysis/alignment.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace nvgpu = mlir::nvgpu;

constexpr uint64_t kTensorAlignment = 128;
constexpr uint64_t kFragmentAlignment = 32;
constexpr uint64_t kRowAlignment = 16;

// The alignment that an operation needs of one operand. `reason` names who needs it, in an error.
struct Need {
  mlir::Operation* op;
  mlir::Value operand;
  uint64_t alignment;
  std::string reason;
  llvm::SmallVector<mlir::OpFoldResult> indices;
  // False where the buffer should have the alignment, but the operand may do with less.
  bool strict = true;
};

struct Rule {
  // How the operation's name starts.
  llvm::StringRef start;
  // Of its pointer operands, in order.
  std::array<uint64_t, 3> alignments;
  const char* reason;
};

// From the PTX manual. The first that matches holds. At this level the swizzle is not known.
constexpr auto kRules = std::to_array<Rule>({
    {"nvvm.clusterlaunchcontrol.try.cancel", {16, 8}, "this instruction"},
    {"nvvm.cp.async.bulk.tensor.shared.", {kTensorAlignment, 64, 8}, "TMA"},
    {"nvvm.cp.async.bulk.tensor.", {64, kTensorAlignment}, "TMA"},
    {"nvvm.cp.async.bulk.", {16, 16, 8}, "a bulk copy"},
    {"nvvm.cp.async.mbarrier.", {8}, "an mbarrier"},
    {"nvvm.ldmatrix", {kRowAlignment}, "a matrix's row"},
    {"nvvm.mbarrier.", {8}, "an mbarrier"},
    {"nvvm.st.bulk", {8}, "a bulk store"},
    {"nvvm.stmatrix", {kRowAlignment}, "a matrix's row"},
    {"nvvm.tcgen05.alloc", {4}, "this instruction"},
    {"nvvm.tcgen05.commit", {8}, "an mbarrier"},
});

bool IsSharedAddress(mlir::Value value) {
  constexpr unsigned kOfBlock = 3;
  constexpr unsigned kOfCluster = 7;
  auto pointer = llvm::dyn_cast<mlir::LLVM::LLVMPointerType>(value.getType());
  return pointer ? pointer.getAddressSpace() == kOfBlock || pointer.getAddressSpace() == kOfCluster
                 : IsShared(value.getType());
}

// A swizzle repeats after eight of its rows.
Need NeedOfSwizzle(mlir::Operation* op, mlir::Value operand, nvgpu::TensorMapDescriptorType map) {
  using enum nvgpu::TensorMapSwizzleKind;
  const auto kind = map.getSwizzle();
  if (kind == SWIZZLE_NONE) return {op, operand, kTensorAlignment, "TMA"};
  uint64_t bytes = 128;
  if (kind == SWIZZLE_32B) bytes = 32;
  if (kind == SWIZZLE_64B) bytes = 64;
  return {op, operand, 8 * bytes, "a " + std::to_string(bytes) + "-byte swizzle"};
}

void AddNeedsOfMemrefs(mlir::Operation* op, llvm::SmallVector<Need>& needs) {
  if (auto load = llvm::dyn_cast<nvgpu::TmaAsyncLoadOp>(op))
    needs.push_back(NeedOfSwizzle(op, load.getDst(), load.getTensorMapDescriptor().getType()));
  if (auto store = llvm::dyn_cast<nvgpu::TmaAsyncStoreOp>(op))
    needs.push_back(NeedOfSwizzle(op, store.getSrc(), store.getTensorMapDescriptor().getType()));
  if (auto matrix = llvm::dyn_cast<nvgpu::WarpgroupGenerateDescriptorOp>(op)) {
    needs.push_back(NeedOfSwizzle(op, matrix.getTensor(), matrix.getTensorMap().getType()));
    // A wgmma descriptor steps through a swizzled tile, so only the tile must be aligned.
    needs.back().strict = false;
  }
  const auto add = [&](mlir::Value memref, mlir::ValueRange indices, uint64_t alignment,
                       const char* reason) {
    needs.push_back({op, memref, alignment, reason, {indices.begin(), indices.end()}});
  };
  if (auto rows = llvm::dyn_cast<nvgpu::LdMatrixOp>(op))
    add(rows.getSrcMemref(), rows.getIndices(), kRowAlignment, "a matrix's row");
  if (auto copy = llvm::dyn_cast<nvgpu::DeviceAsyncCopyOp>(op)) {
    // The verifier has seen to it that this is 4, 8 or 16.
    const uint64_t bytes =
        copy.getDst().getType().getElementTypeBitWidth() * copy.getDstElements().getZExtValue() / 8;
    add(copy.getDst(), copy.getDstIndices(), bytes, "this copy");
    add(copy.getSrc(), copy.getSrcIndices(), bytes, "this copy");
  }
}

void AddNeedsOfPointers(mlir::Operation* op, llvm::SmallVector<Need>& needs) {
  const auto* rule = llvm::find_if(kRules, [&](const Rule& each) {
    return op->getName().getStringRef().starts_with(each.start);
  });
  if (rule == kRules.end()) return;
  const auto pointers = llvm::make_filter_range(op->getOperands(), [](mlir::Value operand) {
    return llvm::isa<mlir::LLVM::LLVMPointerType>(operand.getType());
  });
  for (const auto [pointer, alignment] : llvm::zip(pointers, rule->alignments)) {
    if (alignment != 0) needs.push_back({op, pointer, alignment, rule->reason});
  }
}

void AddNeeds(mlir::Operation* op, llvm::SmallVector<Need>& needs) {
  AddNeedsOfMemrefs(op, needs);
  AddNeedsOfPointers(op, needs);
  if (IsOneOf(op, {"nvvm.cp.async.shared.global"})) {
    for (const mlir::Value pointer : op->getOperands().take_front(2))
      needs.push_back({op, pointer, NumberIn(op->getAttr("size"), 1), "this copy"});
  }
  const bool stores = IsOneOf(op, {"gpu.subgroup_mma_store_matrix"});
  // Small fragments need less.
  if (stores || IsOneOf(op, {"gpu.subgroup_mma_load_matrix", "nvvm.wmma.load", "nvvm.wmma.store"}))
    needs.push_back(
        {op, op->getOperand(stores ? 1 : 0), kFragmentAlignment, "wmma", {}, /*strict=*/false});
}

// Raises the alignment of all shared buffers under `scope` and, unless `shared`, of all globals
// that it names.
void RaiseAll(mlir::Operation* scope, bool shared, uint64_t alignment) {
  scope->walk([&](mlir::Block* block) {
    llvm::SmallVector<mlir::Value> values(block->getArguments());
    for (mlir::Operation& op : *block) llvm::append_range(values, op.getResults());
    for (const mlir::Value value : values) {
      if (IsSharedAddress(value) ||
          (!shared && IsOneOf(value.getDefiningOp(), {"llvm.mlir.addressof", "memref.get_global"})))
        RaiseAlignment(value, alignment);
    }
  });
}

void Provide(const Need& need, mlir::ModuleOp module) {
  mlir::Value buffer = BufferOf(need.operand);
  if (RaiseAlignment(buffer, need.alignment)) return;
  mlir::Block* home = buffer.getParentBlock();
  const bool shared = IsSharedAddress(need.operand);
  // A kernel's parameter is for the launch to align.
  if (!shared && llvm::isa<mlir::BlockArgument>(buffer) && home->isEntryBlock() &&
      IsKernel(home->getParentOp()))
    return;
  // The operand is chosen at run time, or by a caller, so it may be any buffer.
  auto function = need.op->getParentOfType<mlir::FunctionOpInterface>();
  RaiseAll(function && IsKernel(function) ? function->getParentOp() : module.getOperation(), shared,
           need.alignment);
}

bool Check(const Need& need, AlignmentAnalysis& alignments) {
  Congruence address = alignments.Of(need.operand);
  if (!need.indices.empty()) address = address + alignments.OfOffset(need.operand, need.indices);
  const uint64_t modulus = std::min(address.modulus, need.alignment);
  if (!need.strict || address.remainder % modulus == 0) return true;
  need.op->emitError() << "the " << (IsSharedAddress(need.operand) ? "shared " : "")
                       << "memory of '" << need.op->getName() << "' is misaligned: it starts "
                       << address.remainder % modulus << " bytes past a multiple of " << modulus
                       << ", and " << need.reason << " needs a multiple of " << need.alignment
                       << ". Change its offset or its indices";
  return false;
}

}  // namespace

bool AlignOperands(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  // This also serves wide accesses, and inline PTX and descriptors, whose needs are not known.
  RaiseAll(module, /*shared=*/true, kWideBytes);
  llvm::SmallVector<Need> needs;
  module.walk([&](mlir::Operation* op) { AddNeeds(op, needs); });
  for (const Need& need : needs) Provide(need, module);
  AlignmentAnalysis alignments;
  bool good = true;
  for (const Need& need : needs) {
    if (!Check(need, alignments)) good = false;
  }
  return good;
}

}  // namespace cubinet
