#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/llvm/passes/facts.h"
#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

namespace nvgpu = mlir::nvgpu;

constexpr uint64_t kBulkAlignment = 16;
constexpr uint64_t kTensorAlignment = 128;

struct Need {
  mlir::Operation* op;
  mlir::Value operand;
  uint64_t alignment;
  std::string reason;
};

// A swizzle repeats after eight of its rows.
Need NeedOfSwizzle(mlir::Operation* op, mlir::Value operand, nvgpu::TensorMapDescriptorType map) {
  using enum nvgpu::TensorMapSwizzleKind;
  const auto kind = map.getSwizzle();
  if (kind == SWIZZLE_NONE) return {op, operand, kTensorAlignment, "TMA"};
  const uint64_t bytes = kind == SWIZZLE_32B ? 32 : kind == SWIZZLE_64B ? 64 : 128;
  return {op, operand, 8 * bytes, "a " + std::to_string(bytes) + "-byte swizzle"};
}

void AddNeeds(mlir::Operation* op, llvm::SmallVector<Need>& needs) {
  if (auto load = llvm::dyn_cast<nvgpu::TmaAsyncLoadOp>(op))
    needs.push_back(NeedOfSwizzle(op, load.getDst(), load.getTensorMapDescriptor().getType()));
  if (auto store = llvm::dyn_cast<nvgpu::TmaAsyncStoreOp>(op))
    needs.push_back(NeedOfSwizzle(op, store.getSrc(), store.getTensorMapDescriptor().getType()));
  if (auto matrix = llvm::dyn_cast<nvgpu::WarpgroupGenerateDescriptorOp>(op))
    needs.push_back(NeedOfSwizzle(op, matrix.getTensor(), matrix.getTensorMap().getType()));
  llvm::StringRef name = op->getName().getStringRef();
  if (!name.consume_front("nvvm.cp.async.bulk.")) return;
  // The destination comes first. At this level the swizzle is not known.
  const bool tensor = name.consume_front("tensor.");
  const auto add = [&](unsigned index) {
    needs.push_back({op, op->getOperand(index), tensor ? kTensorAlignment : kBulkAlignment,
                     tensor ? "TMA" : "a bulk copy"});
  };
  if (name.starts_with("shared.")) add(0);
  if (name.ends_with(".shared.cta") || name == "reduce") add(1);
}

// Where the operand is chosen among buffers at run time, or by a caller, it may be any of them.
void RaiseAll(mlir::gpu::GPUModuleOp device, uint64_t alignment) {
  device.walk([&](mlir::Block* block) {
    llvm::SmallVector<mlir::Value> values(block->getArguments());
    for (mlir::Operation& op : *block) llvm::append_range(values, op.getResults());
    for (const mlir::Value value : values) {
      if (IsShared(value.getType())) RaiseAlignment(value, alignment);
    }
  });
}

}  // namespace

bool AlignBulkCopies(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  llvm::SmallVector<Need> needs;
  module.walk([&](mlir::Operation* op) { AddNeeds(op, needs); });
  for (const Need& need : needs) {
    if (!RaiseAlignment(BufferOf(need.operand), need.alignment))
      RaiseAll(need.op->getParentOfType<mlir::gpu::GPUModuleOp>(), need.alignment);
  }
  Residues residues;
  bool good = true;
  for (const Need& need : needs) {
    const Residue address = residues.Of(need.operand);
    const uint64_t modulus = std::min(address.modulus, need.alignment);
    // A wgmma descriptor steps through a swizzled tile, so only the tile must be aligned.
    if (address.remainder % modulus == 0 ||
        llvm::isa<nvgpu::WarpgroupGenerateDescriptorOp>(need.op))
      continue;
    need.op->emitError() << "the shared memory of '" << need.op->getName()
                         << "' is misaligned: it starts " << address.remainder % modulus
                         << " bytes past a multiple of " << modulus << ", and " << need.reason
                         << " needs a multiple of " << need.alignment;
    good = false;
  }
  return good;
}

}  // namespace cubinet
