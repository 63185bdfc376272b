// MLIR verifies the kind of these attributes, but not their numbers. LLVM and ptxas do, too late to
// say where they are in the source.

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/passes.h"

namespace cubinet {
namespace {

// Far past what a GPU has. ptxas divides by zero where a product overflows 32 bits.
constexpr uint64_t kLargestBound = INT32_MAX;
// LLVM's limit.
constexpr uint64_t kLargestAlignment = uint64_t{1} << 32;

// Of one number or of an array. A negative number counts as huge.
uint64_t ProductOf(mlir::Attribute attribute) {
  const auto sizes = llvm::dyn_cast<mlir::DenseI32ArrayAttr>(attribute);
  if (!sizes) return NumberIn(attribute, 1);
  uint64_t product = 1;
  for (const int32_t size : sizes.asArrayRef())
    product = llvm::SaturatingMultiply<uint64_t>(product, size);
  return product;
}

// Null if the value is right, or the attribute is another.
const char* RuleBrokenBy(mlir::NamedAttribute attribute) {
  const auto is = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(names, attribute.getName().strref());
  };
  const uint64_t number = ProductOf(attribute.getValue());
  if (is({"known_block_size", "gpu.known_block_size", "known_cluster_size",
          "gpu.known_cluster_size", "nvvm.maxntid", "nvvm.reqntid", "nvvm.minctasm",
          "nvvm.maxnreg"}) &&
      (number == 0 || number > kLargestBound))
    return "positive, and in all under 2^31";
  if (is({"nvvm.cluster_dim", "nvvm.cluster_max_blocks"})) {
    const auto sizes = llvm::dyn_cast<mlir::DenseI32ArrayAttr>(attribute.getValue());
    const bool negative = sizes && llvm::any_of(sizes.asArrayRef(), [](int n) { return n < 0; });
    if (negative || number > kLargestBound) return "at least 0, and in all under 2^31";
  }
  if (is({"llvm.align"}) && (!llvm::isPowerOf2_64(number) || number > kLargestAlignment))
    return "a power of two, up to 2^32";
  if (is({"llvm.dereferenceable", "llvm.dereferenceable_or_null"}) && number == 0)
    return "positive";
  return nullptr;
}

}  // namespace

bool CheckAttributes(mlir::ModuleOp module, const CodeSettings& /*settings*/) {
  bool good = true;
  module.walk([&](mlir::FunctionOpInterface function) {
    // Those of parameters, results and attributions are dictionaries inside the function's.
    function->getAttrDictionary().walk([&](mlir::DictionaryAttr attributes) {
      for (const mlir::NamedAttribute attribute : attributes) {
        const char* rule = RuleBrokenBy(attribute);
        if (rule == nullptr) continue;
        function.emitError() << attribute.getName().strref() << " is " << attribute.getValue()
                             << "; it must be " << rule;
        good = false;
      }
    });
  });
  return good;
}

}  // namespace cubinet
