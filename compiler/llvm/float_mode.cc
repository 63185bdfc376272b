#include "compiler/llvm/float_mode.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/CommandLine.h>

namespace cubinet {
namespace {

void Redirect(llvm::Module& module, const std::string& from, const std::string& to) {
  llvm::Function* old = module.getFunction(from);
  if (old == nullptr || !old->isDeclaration()) return;
  old->replaceAllUsesWith(module.getOrInsertFunction(to, old->getFunctionType()).getCallee());
  old->eraseFromParent();
}

}  // namespace

void SetLlvmOption(const char* name, const char* value) {
  llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name);
  if (option == nullptr || option->addOccurrence(0, name, value)) std::abort();
}

void CallLibdevice(llvm::Module& module, const CodeSettings& settings) {
  for (const std::string name : {"acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10",
                                 "log", "log10", "log2", "pow", "sin", "sinh", "tan", "tanh"}) {
    Redirect(module, "llvm." + name + ".f32", "__nv_" + name + "f");
    Redirect(module, "llvm." + name + ".f64", "__nv_" + name);
  }
  Redirect(module, "llvm.exp2.f64", "__nv_exp2");
  if (!settings.fast_math) return;
  for (const std::string name :
       {"cosf", "exp10f", "expf", "log10f", "log2f", "logf", "powf", "sinf", "tanf"}) {
    Redirect(module, "__nv_" + name, "__nv_fast_" + name);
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
    if (!settings.fast_math && !settings.no_fma) continue;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::isa<llvm::FPMathOperator>(instruction))
        instruction.setHasAllowContract(!settings.no_fma);
    }
  }
}

}  // namespace cubinet
