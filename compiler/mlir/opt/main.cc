// cubinet-opt: mlir-opt with our passes, for their tests.

#include <llvm/Support/CommandLine.h>
#include <mlir/IR/BuiltinDialect.h>
#include <mlir/IR/DialectRegistry.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

#include "compiler/mlir/passes/pipeline.h"

int main(int argc, char** argv) {
  mlir::DialectRegistry registry;
  cubinet::RegisterDialects(registry);
  // As in the worker, which loads them before it forks.
  registry.addExtension(+[](mlir::MLIRContext* context, mlir::BuiltinDialect*) {
    context->loadAllAvailableDialects();
  });
  cubinet::CodeSettings settings({});
  cubinet::RegisterPasses(settings);
  llvm::cl::list<std::string> words("settings", llvm::cl::CommaSeparated,
                                    llvm::cl::desc("As in target=sm_90a,merge-branch-smem"));
  const auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "Runs Cubinet's passes", registry);
  settings = cubinet::CodeSettings({words.begin(), words.end()});
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));
}
