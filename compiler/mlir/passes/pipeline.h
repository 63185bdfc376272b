#pragma once

#include "compiler/job/code_settings.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
}  // namespace mlir

namespace cubinet {

// All that an input may use, with its conversions and translations.
void RegisterDialects(mlir::DialectRegistry& registry);

// From any input to gpu.modules in the LLVM and NVVM dialects. `settings` must outlive the passes.
void AddPipeline(mlir::OpPassManager& passes, const CodeSettings& settings);

// For cubinet-opt: each of our passes as --cubinet-NAME, and the whole as --cubinet-pipeline.
void RegisterPasses(const CodeSettings& settings);

}  // namespace cubinet
