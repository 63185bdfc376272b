#pragma once

// GCC's builtins that count bits, such as __builtin_popcountl. nvcc takes them for host functions,
// and sources that were written for NVRTC call them on the device.

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// Goes before such a builtin's name, to call our function in its place.
inline constexpr const char* kBitBuiltinPrefix = "__cubinet";

bool IsBitBuiltin(absl::string_view name);

// Those functions, as preprocessed C++11 on one line.
std::string BitBuiltinDefinitions();

}  // namespace cubinet
