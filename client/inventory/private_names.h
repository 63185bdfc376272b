#pragma once

// nvcc and NVRTC make the symbols of what is static or in an anonymous namespace unique with an id
// of the compile, which changes with the source's folder, and even from one run to the next.

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

struct StableSymbol {
  // The same in every build, and still one that demangles.
  std::string symbol;
  // The source's name as the id had it, such as "reduce_cu". Empty if there was none.
  std::string source;
};

StableSymbol WithoutBuildIds(absl::string_view symbol);

}  // namespace cubinet
