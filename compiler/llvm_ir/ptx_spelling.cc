// LLVM writes names and integer types into PTX as they are, whether PTX has them or not.

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

bool IsKernel(const llvm::GlobalValue& value) {
  const auto* function = llvm::dyn_cast<llvm::Function>(&value);
  return function != nullptr && function->getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

// The type itself, if PTX can spell it. LLVM writes integers of 128 bits and more as arrays.
llvm::Type* Widened(llvm::Type* type) {
  if (!type->isIntegerTy() || type->isIntegerTy(1) || type->getIntegerBitWidth() > 128) return type;
  const unsigned bits = llvm::PowerOf2Ceil(std::max(type->getIntegerBitWidth(), 8U));
  return llvm::IntegerType::get(type->getContext(), bits);
}

void WidenParameters(llvm::Function& kernel) {
  const auto types = llvm::map_to_vector(kernel.getFunctionType()->params(), Widened);
  auto* type = llvm::FunctionType::get(kernel.getReturnType(), types, kernel.isVarArg());
  if (type == kernel.getFunctionType()) return;
  llvm::Function* wide = llvm::Function::Create(type, kernel.getLinkage());
  kernel.getParent()->getFunctionList().insert(kernel.getIterator(), wide);
  wide->takeName(&kernel);
  wide->copyAttributesFrom(&kernel);
  wide->copyMetadata(&kernel, 0);
  wide->splice(wide->begin(), &kernel);
  for (auto [before, after] : llvm::zip(kernel.args(), wide->args())) {
    if (wide->isDeclaration()) break;
    // What was promised of the narrow value does not hold for the padding.
    if (before.getType() != after.getType())
      wide->setAttributes(
          wide->getAttributes().removeParamAttributes(wide->getContext(), after.getArgNo()));
    llvm::IRBuilder<> b(&wide->front(), wide->front().getFirstNonPHIOrDbgOrAlloca());
    before.replaceAllUsesWith(b.CreateTrunc(&after, before.getType()));
  }
  kernel.replaceAllUsesWith(wide);
  kernel.eraseFromParent();
}

// The layout has padded the variable to the wider size already, so no address changes.
void WidenVariable(llvm::GlobalVariable& variable) {
  llvm::Type* type = Widened(variable.getValueType());
  if (type == variable.getValueType()) return;
  llvm::Constant* value = nullptr;
  if (variable.hasInitializer()) {
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(variable.getInitializer())) {
      value = llvm::ConstantInt::get(type, number->getValue().zext(type->getIntegerBitWidth()));
    } else if (llvm::isa<llvm::UndefValue>(variable.getInitializer())) {
      value = llvm::UndefValue::get(type);
    } else {
      return;
    }
  }
  // Only replaceInitializer() changes the variable's type, and it needs a value even for a
  // declaration.
  variable.replaceInitializer(value != nullptr ? value : llvm::UndefValue::get(type));
  variable.setInitializer(value);
}

bool IsNameCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; }

// Whether a name of valid characters is still no identifier. ptxas keeps the words for itself.
bool NeedsPrefix(llvm::StringRef name) {
  return llvm::isDigit(name.front()) ||
         llvm::is_contained({"_", "$", "A7", "WARP_SZ", "function_name", "inlined_at"}, name);
}

// A name that users type gets underscores. One that modules link by gets each byte's code, so that
// two names never become one.
std::string Spelled(llvm::StringRef name, bool for_linking) {
  std::string spelled;
  for (const char c : name) {
    if (IsNameCharacter(c)) {
      spelled += c;
    } else {
      spelled += for_linking ? "$" + llvm::toHex(llvm::StringRef(&c, 1)) : "_";
    }
  }
  if (NeedsPrefix(spelled)) spelled.insert(0, for_linking ? "$$" : "_");
  return spelled;
}

}  // namespace

void WidenOddIntegers(llvm::Module& module) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (IsKernel(function)) WidenParameters(function);
  }
  for (llvm::GlobalVariable& variable : module.globals()) WidenVariable(variable);
}

std::vector<Renaming> SpellNamesForPtx(llvm::Module& module) {
  std::vector<Renaming> kernels;
  for (llvm::GlobalValue& value : module.global_values()) {
    const std::string name = llvm::GlobalValue::dropLLVMManglingEscape(value.getName()).str();
    if (name.empty() || name.starts_with("llvm.") || name.starts_with("nvvm.")) continue;
    const std::string spelled = Spelled(name, !IsKernel(value) && !value.hasLocalLinkage());
    if (spelled == name) continue;
    // If that is taken, LLVM adds a number.
    value.setName(spelled);
    if (IsKernel(value)) kernels.push_back({name, value.getName().str()});
  }
  return kernels;
}

std::string NoteOn(const Renaming& kernel) {
  std::string note;
  llvm::raw_string_ostream stream(note);
  stream << "PTX cannot spell '";
  llvm::printEscapedString(kernel.from, stream);
  stream << "'; this kernel is " << kernel.to;
  return note;
}

}  // namespace cubinet
