#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "cubinet/artifact.h"

namespace cubinet {

// "_Z5scaleIfLi8EEvPT_" -> "scale<float, 8>". A symbol that does not demangle, or would grow past
// 64 KiB in doing so, is its own name.
std::string KernelNameOf(absl::string_view symbol);

// The whole demangled form, under the same rule.
std::string Demangle(absl::string_view symbol);

// Sets the kind of each parameter whose type a mangled symbol gives away.
void TakeKindsFromSymbol(KernelInfo& kernel);

// As C++ writes them; none if the symbol is not mangled.
std::vector<std::string> ParameterTypesOf(absl::string_view symbol);

}  // namespace cubinet
