#pragma once

#include <llvm/IR/IRBuilder.h>

namespace cubinet {

// Whether it is half, bfloat, float or double, or a fixed vector of one.
bool IsGpuFloat(llvm::Type* type);

// Computes one element's result from one element of each operand.
using ElementFunction = llvm::function_ref<llvm::Value*(
    llvm::IRBuilder<>& builder, llvm::ArrayRef<llvm::Value*> operands, llvm::Type* result)>;

// Replaces an instruction or a call, whose result is a scalar, a fixed vector or a struct of those.
// Operands that are no vectors go to every element.
void ReplaceElementwise(llvm::Instruction& instruction, ElementFunction compute);

// A list that stays valid while its members are replaced.
std::vector<llvm::Instruction*> InstructionsOf(llvm::Module& module);

}  // namespace cubinet
