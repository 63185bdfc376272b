// Refuses what the target cannot run while operations still have their places in the source. The
// errors of LLVM and ptxas would point into generated code.

#include <absl/strings/str_replace.h>
#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

// Either every target from `since` on, or those of `only`.
struct Targets {
  int since = 0;
  llvm::StringRef only;

  bool Has(const Target& target) const {
    return since != 0 ? target.number() >= since
                      : llvm::is_contained(llvm::split(only, ", "), target.Name());
  }
  std::string Text() const {
    // Only CUDA 12 has sm_110 under its old name.
    const std::string names =
        absl::StrReplaceAll(only.str(), {{"sm_101a, ", ""}, {"sm_101f, ", ""}});
    if (since != 0) return "sm_" + std::to_string(since) + " or newer";
    return only.contains(',') ? "one of " + names : names;
  }
};

constexpr Targets kAda{89};
constexpr Targets kHopper{90};
constexpr Targets kBlackwell{100};
constexpr Targets kWgmma{.only = "sm_90a"};
constexpr Targets kTensorMemory{
    .only = "sm_100a, sm_100f, sm_101a, sm_101f, sm_103a, sm_103f, sm_110a, sm_110f"};
constexpr Targets kDataCenter{.only = "sm_100a, sm_100f, sm_103a, sm_103f"};
constexpr Targets kSubByte{.only =
                               "sm_100a, sm_100f, sm_101a, sm_101f, sm_103a, sm_103f, sm_110a, "
                               "sm_110f, sm_120a, sm_120f, sm_121a, sm_121f"};
constexpr Targets kBlockScale{.only = "sm_120a, sm_120f, sm_121a, sm_121f"};

struct Rule {
  // How the operation's name starts.
  llvm::StringRef start;
  Targets targets;
  // If set, the rule holds only where the operation's attributes or types, as text, have this.
  llvm::StringRef having;
};

// From the PTX manual's target notes. The first that matches holds.
constexpr auto kRules = std::to_array<Rule>({
    {"arith.extf", kSubByte, "f4E2M1FN"},
    {"arith.extf", kSubByte, "f6E"},
    {"arith.truncf", kSubByte, "f4E2M1FN"},
    {"arith.truncf", kSubByte, "f6E"},
    {"gpu.cluster_", kHopper},
    {"gpu.func", kHopper, "cluster_"},
    {"llvm.func", kHopper, "nvvm.cluster_"},
    {"nvgpu.mbarrier.arrive.expect_tx", kHopper},
    {"nvgpu.mbarrier.try_wait", kHopper},
    {"nvgpu.tma.", kHopper},
    {"nvgpu.warpgroup.", kWgmma},
    {"nvvm.cluster.", kHopper},
    {"nvvm.clusterlaunchcontrol.", kBlackwell},
    {"nvvm.convert.bf16x2.to.f8x2", kSubByte},
    {"nvvm.convert.f32x4.", {.only = "sm_100a, sm_103a"}},
    {"nvvm.convert.", {.only = "sm_100a, sm_103a"}, "fp_rnd_mode<rs>"},
    {"nvvm.convert.", kSubByte, "f4E"},
    {"nvvm.convert.", kSubByte, "f6E"},
    {"nvvm.convert.", kSubByte, "f8E8M0"},
    {"nvvm.convert.", kAda, "f8E"},
    {"nvvm.cp.async.bulk.", kTensorMemory, "cta_group"},
    {"nvvm.cp.async.bulk.", kTensorMemory, "gather4"},
    {"nvvm.cp.async.bulk.", kTensorMemory, "scatter4"},
    {"nvvm.cp.async.bulk.", kHopper},
    {"nvvm.elect.sync", kHopper},
    {"nvvm.fence.mbarrier", kHopper},
    {"nvvm.fence.proxy.", kHopper},
    {"nvvm.fence.proxy", kHopper, "<async"},
    {"nvvm.fence.sc.cluster", kHopper},
    {"nvvm.fence.sync_restrict", kHopper},
    {"nvvm.griddepcontrol", kHopper},
    {"nvvm.ldmatrix", kSubByte, "elt_type<b8"},
    {"nvvm.mapa", kHopper},
    {"nvvm.mbarrier.arrive.expect_tx", kHopper},
    {"nvvm.mbarrier.arrive_drop.expect_tx", kHopper},
    {"nvvm.mbarrier.complete_tx", kHopper},
    {"nvvm.mbarrier.expect_tx", kHopper},
    {"nvvm.mbarrier.try_wait", kHopper},
    {"nvvm.mbarrier.", kHopper, "<cluster>"},
    {"nvvm.memory.barrier", kHopper, "<cluster>"},
    {"nvvm.mma.block_scale", kBlockScale},
    {"nvvm.mma.sp.block_scale", kBlockScale},
    {"nvvm.mma.", kBlockScale, "<e2m"},
    {"nvvm.mma.", kBlockScale, "<e3m2>"},
    {"nvvm.mma.", kAda, "<e4m3>"},
    {"nvvm.mma.", kAda, "<e5m2>"},
    {"nvvm.prefetch", kHopper, "tensormap"},
    {"nvvm.read.ptx.sreg.aggr.", kHopper},
    {"nvvm.read.ptx.sreg.cluster", kHopper},
    {"nvvm.read.ptx.sreg.ncluster", kHopper},
    {"nvvm.redux.sync", kDataCenter, "f32"},
    {"nvvm.setmaxregister",
     {.only = "sm_90a, sm_100a, sm_100f, sm_101a, sm_101f, sm_103a, sm_103f, sm_110a, sm_110f, "
              "sm_120a, sm_120f, sm_121a, sm_121f"}},
    {"nvvm.st.bulk", kBlackwell},
    {"nvvm.stmatrix", kSubByte, "elt_type<b8"},
    {"nvvm.stmatrix", kHopper},
    {"nvvm.tcgen05.shift", {.only = "sm_100a, sm_101a, sm_103a, sm_110a"}},
    {"nvvm.tcgen05.", kTensorMemory},
    {"nvvm.wgmma.", kWgmma},
});

bool Mentions(mlir::Operation* op, llvm::StringRef word) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const mlir::NamedAttribute attribute : op->getAttrs()) {
    if (attribute.getName() != "sym_name") stream << attribute.getName() << attribute.getValue();
  }
  stream << op->getOperandTypes() << op->getResultTypes();
  return llvm::StringRef(text).contains(word);
}

bool HasEmptyInteger(mlir::Operation* op) {
  bool found = false;
  const auto look = [&](mlir::IntegerType type) {
    if (type.getWidth() == 0) found = true;
  };
  op->getAttrDictionary().walk(look);
  for (mlir::Type type : op->getResultTypes()) type.walk(look);
  for (mlir::Region& region : op->getRegions()) {
    for (mlir::Block& block : region) {
      for (mlir::Type type : block.getArgumentTypes()) type.walk(look);
    }
  }
  return found;
}

// Floats of under 16 bits have a pass of their own, which knows what it can convert.
mlir::LogicalResult CheckNumberType(mlir::Operation* op, mlir::Type type) {
  if (auto vector = llvm::dyn_cast<mlir::VectorType>(type); vector && vector.isScalable())
    return op->emitError() << "NVIDIA GPUs have no scalable vectors, such as " << type;
  if (llvm::isa<mlir::BaseMemRefType>(type)) return mlir::success();
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(element)) element = complex.getElementType();
  const bool can_be_moved = element.isF128() || element.isTF32();
  const bool touches_only_the_sign =
      element.isF128() && IsOneOf(op, {"arith.negf", "math.absf", "math.copysign"});
  if (element.isF80() || (can_be_moved && Computes(op) && !touches_only_the_sign)) {
    return op->emitError() << "nothing lowers '" << op->getName() << "' with " << element
                           << " for NVIDIA GPUs; use f16, bf16, f32 or f64";
  }
  return mlir::success();
}

mlir::LogicalResult CheckWidths(mlir::Operation* op) {
  for (const mlir::TypeRange types :
       {mlir::TypeRange(op->getOperands()), mlir::TypeRange(op->getResults())}) {
    for (const mlir::Type type : types) {
      if (mlir::failed(CheckNumberType(op, type))) return mlir::failure();
    }
  }
  if (HasEmptyInteger(op))
    return op->emitError()
           << "nothing lowers i0 for NVIDIA GPUs; use an integer of at least one bit";
  if (IsOneOf(op, {"gpu.module"}) && IndexBits(op) != 32 && IndexBits(op) != 64)
    return op->emitError() << "the data layout gives index " << IndexBits(op)
                           << " bits; give it 32 or 64";
  // The stock lowering of nvgpu does not read the data layout.
  if (op->getName().getDialectNamespace() == "nvgpu" && IndexBits(op) != 64 &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<mlir::IndexType, mlir::BaseMemRefType>))
    return op->emitError() << "'" << op->getName()
                           << "' needs an index of 64 bits; remove index from dlti.dl_spec, or use "
                              "the nvvm dialect";
  return mlir::success();
}

mlir::LogicalResult Check(mlir::Operation* op, const Target& target) {
  const bool only_for_hosts = llvm::is_contained({"async", "bufferization", "linalg", "tensor"},
                                                 op->getName().getDialectNamespace());
  if (!op->isRegistered() || only_for_hosts) {
    return op->emitError() << "operation '" << op->getName() << "' of dialect '"
                           << op->getName().getDialectNamespace()
                           << "' is unknown; lower it to gpu, nvvm, nvgpu, arith, math, scf, cf, "
                              "affine, memref, vector, func or llvm first";
  }
  for (const mlir::NamedAttribute attribute : op->getDiscardableAttrs()) {
    const llvm::StringRef name = attribute.getName();
    if (name.starts_with("cubinet.") &&
        !llvm::is_contained({kElectAttribute, kDynamicSharedAttribute, kOpenEndedAttribute,
                             kSharedAlignmentAttribute},
                            name))
      return op->emitError() << "the attribute " << name << " is unknown; there is "
                             << kElectAttribute;
  }
  if (op->getName().getStringRef() == "memref.copy" && Mentions(op, "memref<*"))
    return op->emitError() << "nothing lowers 'memref.copy' of unranked memrefs for NVIDIA GPUs";
  const auto* rule = llvm::find_if(kRules, [&](const Rule& each) {
    return op->getName().getStringRef().starts_with(each.start) &&
           (each.having.empty() || Mentions(op, each.having));
  });
  if (rule != kRules.end() && !rule->targets.Has(target)) {
    return op->emitError() << target.Name() << " lacks '" << op->getName()
                           << (rule->having.empty() ? "'" : "' in this form") << "; it needs "
                           << rule->targets.Text();
  }
  if (op->hasAttr(kElectAttribute) && !kHopper.Has(target))
    return op->emitError() << target.Name() << " lacks the election that " << kElectAttribute
                           << " asks for; it needs " << kHopper.Text();
  return CheckWidths(op);
}

}  // namespace

bool CheckLegality(mlir::ModuleOp module, const CodeSettings& settings) {
  bool good = true;
  module.walk([&](mlir::Operation* op) {
    if (mlir::failed(Check(op, settings.target))) good = false;
  });
  return good;
}

}  // namespace cubinet
