#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// LLVM's PTX, with each add.s16x2 done as two plain adds. Where only one half of the sum is used,
// ptxas 12.9 and 13.0 take a constant operand for zero, and so may a driver of that age. It works
// on the text, since LLVM's back end itself forms such adds.
std::string SplitPackedAdds(absl::string_view ptx);

}  // namespace cubinet
