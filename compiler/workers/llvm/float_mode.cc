#include "compiler/workers/llvm/float_mode.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/CommandLine.h>

namespace cubinet {

void SetLlvmOption(const char* name, const char* value) {
  llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name);
  if (option == nullptr || option->addOccurrence(0, name, value)) std::abort();
}

void AllowFusing(llvm::Module& module, bool allowed) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::isa<llvm::FPMathOperator>(instruction)) instruction.setHasAllowContract(allowed);
    }
  }
}

void ApplyFloatMode(llvm::Module& module, const CodeSettings& settings) {
  // Unanswered, these read as 0, and libdevice would silently take its approximate square root.
  SetLlvmOption("nvvm-reflect-add",
                settings.approximate_sqrt ? "__CUDA_PREC_SQRT=0" : "__CUDA_PREC_SQRT=1");
  SetLlvmOption("nvvm-reflect-add",
                settings.approximate_division ? "__CUDA_PREC_DIV=0" : "__CUDA_PREC_DIV=1");
  if (settings.approximate_sqrt) SetLlvmOption("nvptx-prec-sqrtf32", "false");
  if (settings.approximate_division)
    SetLlvmOption("nvptx-prec-divf32", settings.fast_math ? "0" : "1");
  if (settings.flush_to_zero) module.setModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", 1U);
  if (settings.no_fma) SetLlvmOption("nvptx-fma-level", "0");

  for (llvm::Function& function : module) {
    if (settings.flush_to_zero && !function.isDeclaration()) {
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
  }
  if (settings.fast_math || settings.fma || settings.no_fma) AllowFusing(module, !settings.no_fma);
}

}  // namespace cubinet
