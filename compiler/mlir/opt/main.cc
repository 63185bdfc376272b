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
  // The passes must be registered before the command line is parsed. They keep a reference to these
  // settings, which are filled in afterwards.
  cubinet::CodeSettings settings;
  cubinet::RegisterPasses(settings);
  llvm::cl::list<std::string> words("settings", llvm::cl::CommaSeparated,
                                    llvm::cl::desc("As in target=sm_90a,merge-branch-smem"));
  const auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "Runs Cubinet's passes", registry);
  settings = cubinet::CodeSettings::FromArguments({words.begin(), words.end()});
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));
}
