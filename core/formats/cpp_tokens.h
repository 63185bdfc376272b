#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

struct CppToken {
  // A symbol is one character, or "::". A literal is a string or a character, without its prefix.
  enum class Kind : uint8_t { kName, kNumber, kLiteral, kSymbol };

  Kind kind = Kind::kSymbol;
  absl::string_view text;
};

// Splits C++ that has no comments. The tokens point into `code`.
std::vector<CppToken> TokenizeCpp(absl::string_view code);

}  // namespace cubinet
