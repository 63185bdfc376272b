// Drops the host code, which Cubinet does not compile. The gpu.modules that remain are later linked
// into one LLVM module, so no two of them may define the same name.

#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/DLTI/DLTI.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

using mlir::gpu::GPUModuleOp;

// The width of `index` may have come from a module around `device`, which has been dropped.
void KeepIndexBits(GPUModuleOp device, unsigned bits) {
  if (IndexBits(device) == bits) return;
  mlir::Builder builder(device);
  const mlir::DataLayoutEntryInterface entry =
      mlir::DataLayoutEntryAttr::get(builder.getIndexType(), builder.getI32IntegerAttr(bits));
  device->setAttr(mlir::DLTIDialect::kDataLayoutAttrName,
                  mlir::DataLayoutSpecAttr::get(device.getContext(), entry));
}

// Each gpu.launch of a function is outlined under one kernel name, in a module of its own.
bool RenameClashes(GPUModuleOp device, llvm::StringSet<>& taken) {
  mlir::SymbolTable symbols(device);
  for (mlir::Operation& op : *device.getBody()) {
    if (!llvm::isa<mlir::SymbolOpInterface>(op) || IsDeclaration(&op)) continue;
    const std::string name = mlir::SymbolTable::getSymbolName(&op).str();
    if (taken.insert(name).second) continue;
    std::string fresh = device.getName().str();
    if (!device.getName().starts_with(name)) fresh += "_" + name;
    while (symbols.lookup(fresh) != nullptr || taken.contains(fresh)) fresh += "_";
    taken.insert(fresh);
    if (IsKernel(&op))
      op.emitRemark() << "another kernel is called " << name << "; this one is " << fresh;
    if (mlir::failed(symbols.rename(&op, fresh))) {
      op.emitError() << "'" << name << "' is defined in more than one gpu.module";
      return false;
    }
  }
  return true;
}

}  // namespace

bool KeepDeviceModules(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  llvm::SmallVector<GPUModuleOp> devices;
  llvm::DenseMap<GPUModuleOp, unsigned> index_bits;
  module.walk([&](GPUModuleOp device) {
    devices.push_back(device);
    index_bits[device] = IndexBits(device);
  });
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
    KeepIndexBits(device, index_bits.lookup_or(device, IndexBits(module)));
    if (!RenameClashes(device, taken)) return false;
  }
  return true;
}

}  // namespace cubinet
