// Decides how a kernel's parameters are passed. The stock lowering cannot be told that, so one pass
// notes on the kernel what is wanted, and another applies the notes to the lowered function.

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/NVGPU/IR/NVGPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace gpu = mlir::gpu;
namespace ll = mlir::LLVM;

// The size and alignment of a CUtensorMap.
constexpr int kMapBytes = 128;
constexpr int kMapAlignment = 64;

// On a kernel, through the lowering. For each lowered parameter: the attributes to put back, the
// constant that replaces it, or a unit if the next parameter does.
constexpr const char* kParameterNotes = "cubinet.parameter_notes";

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

// The stock lowering drops llvm.byval, which would turn a struct into a pointer without a word. Its
// own bare pointers would be for all functions, not for kernels alone.
void NoteParameters(gpu::GPUFuncOp kernel, bool bare_pointers) {
  mlir::Builder builder(kernel);
  const mlir::Attribute unchanged = builder.getDictionaryAttr({});
  llvm::SmallVector<mlir::Attribute> notes;
  for (const auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    auto memref = llvm::dyn_cast<mlir::MemRefType>(type);
    if (!memref) {
      notes.push_back(kernel.getArgAttr(index, "llvm.byval") ? kernel.getArgAttrDict(index)
                                                             : unchanged);
      if (llvm::isa<mlir::UnrankedMemRefType>(type)) notes.push_back(unchanged);
    } else if (bare_pointers && CanBeBare(memref)) {
      // Only the aligned pointer stays. It replaces the allocated one, and constants replace the
      // rest.
      notes.append({builder.getUnitAttr(), unchanged, builder.getI64IntegerAttr(0)});
      const auto strides = memref.getStridesAndOffset().first;
      for (const int64_t number : llvm::concat<const int64_t>(memref.getShape(), strides))
        notes.push_back(builder.getI64IntegerAttr(number));
    } else {
      // A memref becomes two pointers, an offset, and a size and a stride for each dimension.
      notes.append(3 + 2 * memref.getRank(), unchanged);
    }
  }
  kernel->setAttr(kParameterNotes, builder.getArrayAttr(notes));
}

// eraseArguments cannot rebuild the type of an LLVM function that returns nothing.
void DropParameters(ll::LLVMFuncOp kernel, const llvm::BitVector& dropped) {
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  for (unsigned i = 0; i < dropped.size(); ++i) {
    if (!dropped[i]) attributes.push_back(kernel.getArgAttrDict(i));
  }
  kernel.front().eraseArguments(dropped);
  const llvm::SmallVector<mlir::Type> types(kernel.front().getArgumentTypes());
  kernel.setFunctionType(
      ll::LLVMFunctionType::get(kernel.getFunctionType().getReturnType(), types));
  kernel.setAllArgAttrs(attributes);
}

void ApplyNotes(ll::LLVMFuncOp kernel) {
  const auto notes = llvm::dyn_cast_or_null<mlir::ArrayAttr>(kernel->removeAttr(kParameterNotes));
  if (!notes || notes.size() != kernel.getNumArguments()) return;
  mlir::OpBuilder builder(kernel.getBody());
  llvm::BitVector dropped(notes.size());
  for (unsigned i = 0; i < notes.size(); ++i) {
    const auto attributes = llvm::dyn_cast<mlir::DictionaryAttr>(notes[i]);
    if (auto number = llvm::dyn_cast<mlir::IntegerAttr>(notes[i])) {
      kernel.getArgument(i).replaceAllUsesWith(ll::ConstantOp::create(
          builder, kernel.getLoc(), kernel.getArgument(i).getType(), number.getInt()));
    } else if (!attributes) {
      kernel.getArgument(i).replaceAllUsesWith(kernel.getArgument(i + 1));
    } else if (!attributes.empty()) {
      kernel.setArgAttrs(i, attributes);
      // Without it LLVM would copy a map to the stack, where TMA cannot read it.
      if (attributes.get("llvm.byval") == MapType(builder) &&
          attributes.get("llvm.align") == builder.getI64IntegerAttr(kMapAlignment))
        kernel.setArgAttr(i, "nvvm.grid_constant", builder.getUnitAttr());
    }
    dropped[i] = !attributes;
  }
  if (dropped.any()) DropParameters(kernel, dropped);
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
    NoteParameters(kernel, settings.bare_pointers);
  });
  return good;
}

bool RestoreParameters(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk(ApplyNotes);
  return true;
}

}  // namespace cubinet
