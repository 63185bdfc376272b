#pragma once

#include <llvm/AsmParser/AsmParserContext.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/request.h"

namespace cubinet {

llvm::Triple GpuTriple();

// Front ends that keep shared-memory pointers in 32 bits, as Triton does, say so in their layout.
bool HasShortPointers(llvm::StringRef layout);

struct ParsedModule {
  std::unique_ptr<llvm::Module> module;
  // Whether it was written for libNVVM, whose defaults differ from LLVM's.
  bool for_libnvvm = false;
  // How many lines of the file come before this module.
  unsigned lines_before = 0;
  // Where its functions and instructions are. Null unless asked for, and empty for bitcode.
  std::unique_ptr<llvm::AsmParserContext> places;
};

// The verified modules of a file. Text may hold several, one after the other, as Numba prints a
// kernel with the functions that it calls.
absl::StatusOr<std::vector<ParsedModule>> ParseModules(const File& input,
                                                       llvm::LLVMContext& context,
                                                       bool with_places);

// The same, linked into one.
absl::StatusOr<ParsedModule> ParseAndLink(const File& input, llvm::LLVMContext& context);

}  // namespace cubinet
