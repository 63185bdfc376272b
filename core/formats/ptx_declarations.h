#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

// A function, a variable or an alias at the top of a PTX module. It points into the text.
struct PtxDeclaration {
  // kExternal is a function without a body.
  enum class Kind : uint8_t { kData, kFunction, kKernel, kExternal };

  absl::string_view name;
  absl::string_view text;
  Kind kind = Kind::kData;
  bool visible = false;
};

// In their order. Takes any bytes.
std::vector<PtxDeclaration> DeclarationsOf(absl::string_view ptx);

// Whether the token could be a symbol, a label or a register.
bool IsPtxName(absl::string_view token);

// The module without the other kernels, and without the functions that only those use. All
// variables stay, since their order decides their addresses, and so does the code that they point
// to. With `keep_lines`, empty lines take the place of what goes. A module with debug info stays
// whole, since that names labels in every function.
std::string WithOnlyKernel(absl::string_view ptx, absl::string_view symbol, bool keep_lines);

}  // namespace cubinet
