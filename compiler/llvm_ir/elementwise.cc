#include "compiler/llvm_ir/elementwise.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/VectorTypeUtils.h>

namespace cubinet {
namespace {

llvm::Value* InsertLane(llvm::IRBuilder<>& b, llvm::Value* whole, llvm::Value* part,
                        unsigned lane) {
  if (!whole->getType()->isStructTy()) return b.CreateInsertElement(whole, part, lane);
  for (unsigned field = 0; field < whole->getType()->getStructNumElements(); ++field) {
    llvm::Value* vector = b.CreateExtractValue(whole, field);
    vector = b.CreateInsertElement(vector, b.CreateExtractValue(part, field), lane);
    whole = b.CreateInsertValue(whole, vector, field);
  }
  return whole;
}

}  // namespace

bool IsGpuFloat(llvm::Type* type) {
  const llvm::Type* element = type->getScalarType();
  return !type->isScalableTy() &&
         (element->is16bitFPTy() || element->isFloatTy() || element->isDoubleTy());
}

void ReplaceElementwise(llvm::Instruction& instruction, ElementFunction compute) {
  llvm::IRBuilder<> b(&instruction);
  auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  const llvm::SmallVector<llvm::Value*> operands(call != nullptr ? call->args()
                                                                 : instruction.operands());
  llvm::Type* type = instruction.getType();
  llvm::Value* result = llvm::PoisonValue::get(type);
  if (llvm::isVectorizedTy(type)) {
    for (unsigned lane = 0; lane < llvm::getVectorizedTypeVF(type).getFixedValue(); ++lane) {
      llvm::SmallVector<llvm::Value*> elements = operands;
      for (llvm::Value*& element : elements) {
        if (element->getType()->isVectorTy()) element = b.CreateExtractElement(element, lane);
      }
      result = InsertLane(b, result, compute(b, elements, llvm::toScalarizedTy(type)), lane);
    }
  } else {
    result = compute(b, operands, type);
  }
  instruction.replaceAllUsesWith(result);
  instruction.eraseFromParent();
}

std::vector<llvm::Instruction*> InstructionsOf(llvm::Module& module) {
  std::vector<llvm::Instruction*> all;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) all.push_back(&instruction);
  }
  return all;
}

}  // namespace cubinet
