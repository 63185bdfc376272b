// The stock lowering gives each func.func a twin, _mlir_ciface_NAME, for host code to call. For an
// external function it declares the twin, and defines the function itself as a call of that.

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

namespace ll = mlir::LLVM;

// On a function, through the lowering: the name of the twin that nobody asked for, which gets the
// attribute too.
constexpr const char* kUnwantedTwin = "cubinet.unwanted_twin";

}  // namespace

bool NotePlainFunctions(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  module.walk([](mlir::FunctionOpInterface function) {
    if (IsOneOf(function, {"func.func"}) &&
        !function->hasAttr(ll::LLVMDialect::getEmitCWrapperAttrName()))
      function->setAttr(kUnwantedTwin, mlir::StringAttr::get(function->getContext(),
                                                             "_mlir_ciface_" + function.getName()));
  });
  return true;
}

bool DropCWrappers(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  mlir::SymbolTableCollection symbols;
  llvm::SmallVector<ll::LLVMFuncOp> twins;
  module.walk([&](ll::LLVMFuncOp function) {
    const auto name = llvm::dyn_cast_or_null<mlir::StringAttr>(function->removeAttr(kUnwantedTwin));
    if (!name) return;
    function->removeAttr(ll::LLVMDialect::getEmitCWrapperAttrName());
    auto twin = symbols.lookupSymbolIn<ll::LLVMFuncOp>(function->getParentOp(), name);
    if (!twin || twin == function) return;
    twins.push_back(twin);
    if (!twin.isExternal()) return;
    function.eraseBody();
    function.setLinkage(ll::Linkage::External);
  });
  for (ll::LLVMFuncOp twin : twins) twin.erase();
  return true;
}

}  // namespace cubinet
