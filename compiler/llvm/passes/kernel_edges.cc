// A kernel's parameters on the way into the stock lowering, and what is left on the way out.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/llvm/passes/facts.h"
#include "compiler/llvm/passes/passes.h"

namespace cubinet {
namespace {

namespace gpu = mlir::gpu;
namespace ll = mlir::LLVM;

// Of a CUtensorMap.
constexpr int kMapBytes = 128;
constexpr int kMapAlignment = 64;
constexpr unsigned kSharedAddressSpace = 3;

// On a kernel, through the lowering: for each lowered parameter, the attributes to put back.
constexpr const char* kKeptAttribute = "cubinet.kept";

mlir::TypeAttr MapType(mlir::Builder builder) {
  return mlir::TypeAttr::get(ll::LLVMArrayType::get(builder.getI8Type(), kMapBytes));
}

void PassByValue(gpu::GPUFuncOp kernel, mlir::BlockArgument map) {
  mlir::OpBuilder builder(kernel.getBody());
  auto cast = mlir::UnrealizedConversionCastOp::create(builder, map.getLoc(), map.getType(), map);
  map.replaceAllUsesExcept(cast.getResult(0), cast);
  map.setType(ll::LLVMPointerType::get(kernel.getContext()));
  llvm::SmallVector<mlir::Type> types(kernel.getArgumentTypes());
  types[map.getArgNumber()] = map.getType();
  kernel.setType(builder.getFunctionType(types, {}));
  kernel.setArgAttr(map.getArgNumber(), "llvm.byval", MapType(builder));
  kernel.setArgAttr(map.getArgNumber(), "llvm.align", builder.getI64IntegerAttr(kMapAlignment));
}

bool CanBeBare(mlir::Type type) {
  auto memref = llvm::dyn_cast<mlir::MemRefType>(type);
  llvm::SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!memref) return !llvm::isa<mlir::UnrankedMemRefType>(type);
  return memref.hasStaticShape() && mlir::succeeded(memref.getStridesAndOffset(strides, offset)) &&
         offset == 0 && !mlir::ShapedType::isDynamicShape(strides);
}

// The stock lowering drops llvm.byval, which would turn a struct into a pointer without a word.
void KeepByValue(gpu::GPUFuncOp kernel, bool bare_pointers) {
  mlir::Builder builder(kernel);
  llvm::SmallVector<mlir::Attribute> kept;
  for (const auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    auto memref = llvm::dyn_cast<mlir::BaseMemRefType>(type);
    const int64_t parts = !memref || bare_pointers ? 1
                          : memref.hasRank()       ? 3 + 2 * memref.getRank()
                                                   : 2;
    kept.append(parts, !memref && kernel.getArgAttr(index, "llvm.byval")
                           ? kernel.getArgAttrDict(index)
                           : builder.getDictionaryAttr({}));
  }
  kernel->setAttr(kKeptAttribute, builder.getArrayAttr(kept));
}

void RestoreByValue(ll::LLVMFuncOp kernel) {
  const auto kept = llvm::dyn_cast_or_null<mlir::ArrayAttr>(kernel->removeAttr(kKeptAttribute));
  for (unsigned i = 0; kept && i < std::min<size_t>(kept.size(), kernel.getNumArguments()); ++i) {
    const auto attributes = llvm::dyn_cast<mlir::DictionaryAttr>(kept[i]);
    if (attributes && !attributes.empty()) kernel.setArgAttrs(i, attributes);
    // Without it LLVM would copy a map to the stack, where TMA cannot read it.
    if (mlir::Builder builder(kernel);
        kernel.getArgAttr(i, "llvm.byval") == MapType(builder) &&
        kernel.getArgAttr(i, "llvm.align") == builder.getI64IntegerAttr(kMapAlignment))
      kernel.setArgAttr(i, "nvvm.grid_constant", builder.getUnitAttr());
  }
}

void AlignDynamicShared(ll::GlobalOp global) {
  auto needed = global->getParentOp()->getAttrOfType<mlir::IntegerAttr>(kSharedAlignmentAttribute);
  auto array = llvm::dyn_cast<ll::LLVMArrayType>(global.getType());
  if (needed && array && array.getNumElements() == 0 &&
      global.getAddrSpace() == kSharedAddressSpace)
    global.setAlignment(std::max<uint64_t>(needed.getInt(), global.getAlignment().value_or(1)));
}

bool CheckFullyLowered(mlir::ModuleOp module) {
  mlir::Operation* culprit = nullptr;
  module.walk([&](mlir::Operation* op) {
    const llvm::StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "llvm" || dialect == "nvvm" || llvm::isa<mlir::ModuleOp, gpu::GPUModuleOp>(op))
      return;
    // A leftover cast is only the trace of another operation.
    if (culprit == nullptr || llvm::isa<mlir::UnrealizedConversionCastOp>(culprit)) culprit = op;
  });
  if (culprit == nullptr) return true;
  mlir::InFlightDiagnostic error = culprit->emitError("nothing lowers ");
  if (llvm::isa<mlir::UnrealizedConversionCastOp>(culprit)) {
    error << "this use of " << culprit->getOperandTypes() << " as " << culprit->getResultTypes();
  } else {
    error << "'" << culprit->getName() << "' with these types";
  }
  error << " for NVIDIA GPUs";
  return false;
}

}  // namespace

bool PrepareParameters(mlir::ModuleOp module, const CodeSettings& settings) {
  bool good = true;
  module.walk([&](gpu::GPUFuncOp kernel) {
    if (!kernel.isKernel()) return;
    for (const mlir::BlockArgument argument :
         kernel.getArguments().take_front(kernel.getNumArguments())) {
      if (llvm::isa<mlir::nvgpu::TensorMapDescriptorType>(argument.getType()))
        PassByValue(kernel, argument);
      if (!settings.bare_pointers || CanBeBare(argument.getType())) continue;
      kernel.emitError() << "--bare-pointers cannot pass parameter " << argument.getArgNumber()
                         << " of " << kernel.getName() << ": " << argument.getType()
                         << " has a dynamic size or stride, or an offset";
      good = false;
    }
    KeepByValue(kernel, settings.bare_pointers);
  });
  return good;
}

bool FinishLowering(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk(RestoreByValue);
  module.walk(AlignDynamicShared);
  return CheckFullyLowered(module);
}

}  // namespace cubinet
