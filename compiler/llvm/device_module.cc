#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/TypeUtilities.h>

#include "compiler/llvm/mlir_passes.h"

namespace cubinet {
namespace {

using mlir::gpu::GPUModuleOp;

constexpr int kSharedAddressSpace = 3;

bool IsKernel(mlir::Operation* op) {
  auto function = llvm::dyn_cast<mlir::gpu::GPUFuncOp>(op);
  return function ? function.isKernel() : op->hasAttr("nvvm.kernel");
}

bool IsDefinition(mlir::Operation& op) {
  auto function = llvm::dyn_cast<mlir::FunctionOpInterface>(op);
  return llvm::isa<mlir::SymbolOpInterface>(op) && !(function && function.isExternal());
}

// Each gpu.launch of a function is outlined under one kernel name, in a module of its own.
bool RenameClashes(GPUModuleOp device, llvm::StringSet<>& taken) {
  mlir::SymbolTable symbols(device);
  for (mlir::Operation& op : *device.getBody()) {
    if (!IsDefinition(op)) continue;
    const std::string name = mlir::SymbolTable::getSymbolName(&op).str();
    if (taken.insert(name).second) continue;
    std::string fresh = device.getName().str();
    if (!device.getName().starts_with(name)) fresh += "_" + name;
    while (symbols.lookup(fresh) != nullptr || !taken.insert(fresh).second) fresh += "_";
    if (IsKernel(&op))
      op.emitRemark() << "another kernel is called " << name << "; this one is " << fresh;
    if (mlir::failed(symbols.rename(&op, fresh))) {
      op.emitError() << "'" << name << "' is defined in more than one gpu.module";
      return false;
    }
  }
  return true;
}

bool IsNarrowFloat(mlir::Type type) {
  auto element = llvm::dyn_cast<mlir::FloatType>(mlir::getElementTypeOrSelf(type));
  return element && element.getWidth() < 16 && !llvm::isa<mlir::MemRefType>(type);
}

bool IsShared(mlir::MemRefType type) {
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(type.getMemorySpace());
  return number ? number.getInt() == kSharedAddressSpace
                : mlir::gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type);
}

mlir::LogicalResult CheckOperation(mlir::Operation* op) {
  const llvm::StringRef dialect = op->getName().getDialectNamespace();
  if (!op->isRegistered()) {
    return op->emitError() << "operation '" << op->getName() << "' of dialect '" << dialect
                           << "' is unknown; lower it to gpu, nvvm, nvgpu, arith, math, scf, cf, "
                              "affine, memref, vector, func or llvm first";
  }
  // The stock lowering would call malloc, which gives each thread its own global memory.
  if (llvm::isa<mlir::memref::AllocOp, mlir::memref::AllocaOp>(op) &&
      IsShared(llvm::cast<mlir::MemRefType>(op->getResult(0).getType()))) {
    return op->emitError() << "'" << op->getName()
                           << "' of workgroup memory is not supported; use a workgroup "
                              "attribution, memref.global or gpu.dynamic_shared_memory";
  }
  const llvm::StringRef name = op->getName().stripDialect();
  const bool only_moves_bits = name == "bitcast" || name == "constant" || name == "select";
  if ((dialect == "arith" || dialect == "math") && !only_moves_bits &&
      (llvm::any_of(op->getOperandTypes(), IsNarrowFloat) ||
       llvm::any_of(op->getResultTypes(), IsNarrowFloat))) {
    return op->emitError() << "'" << op->getName() << "' from " << op->getOperandTypes() << " to "
                           << op->getResultTypes()
                           << " is not supported: floats narrower than 16 bits can only be moved";
  }
  return mlir::success();
}

}  // namespace

bool KeepDeviceModules(mlir::ModuleOp module) {
  llvm::SmallVector<GPUModuleOp> devices;
  module.walk([&](GPUModuleOp device) { devices.push_back(device); });
  if (devices.empty() && llvm::any_of(*module.getBody(), [](auto& op) { return IsKernel(&op); })) {
    // Device code that was lowered elsewhere often has no gpu.module around it.
    mlir::OpBuilder builder(module.getContext());
    devices.push_back(GPUModuleOp::create(builder, module.getLoc(), "kernels"));
    devices[0].getBody()->getOperations().splice(devices[0].getBody()->end(),
                                                 module.getBody()->getOperations());
  }
  for (GPUModuleOp device : devices) device->remove();
  module.getBody()->dropAllDefinedValueUses();
  module.getBody()->clear();

  mlir::SymbolTable symbols(module);
  llvm::StringSet<> taken;
  for (GPUModuleOp device : devices) {
    // The request decides the target.
    device.removeTargetsAttr();
    symbols.insert(device);
    if (!RenameClashes(device, taken)) return false;
  }
  return true;
}

bool CheckDeviceCode(mlir::ModuleOp module) {
  bool good = true;
  module.walk([&](mlir::Operation* op) { good = mlir::succeeded(CheckOperation(op)) && good; });
  return good;
}

bool CheckFullyLowered(mlir::ModuleOp module) {
  mlir::Operation* culprit = nullptr;
  module.walk([&](mlir::Operation* op) {
    const llvm::StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "llvm" || dialect == "nvvm" || llvm::isa<mlir::ModuleOp, GPUModuleOp>(op))
      return;
    // A leftover cast is only the trace of another operation.
    if (culprit == nullptr || llvm::isa<mlir::UnrealizedConversionCastOp>(culprit)) culprit = op;
  });
  if (culprit == nullptr) return true;
  culprit->emitError() << "nothing lowers '" << culprit->getName()
                       << "' with these types for NVIDIA GPUs";
  return false;
}

}  // namespace cubinet
