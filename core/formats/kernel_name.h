#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// "_Z5scaleIfLi8EEvPT_" -> "scale<float, 8>". A symbol that does not demangle, or would grow past
// 64 KiB in doing so, is its own name.
std::string KernelNameOf(absl::string_view symbol);

// The whole demangled form, under the same rule.
std::string Demangle(absl::string_view symbol);

}  // namespace cubinet
