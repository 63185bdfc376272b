#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// How a number is stored, little-endian.
struct NumberType {
  // From "f32", "bf16", "i64", "u8", "bool", or NumPy's "float32".
  static absl::StatusOr<NumberType> Parse(absl::string_view name);

  std::string Name() const;
  // The bytes of a number written as text. A number that does not fit is an error.
  absl::StatusOr<std::string> Encode(absl::string_view text) const;
  // The text of `size` bytes.
  std::string Decode(absl::string_view bytes) const;

  // NumPy's letters 'b', 'i', 'u' and 'f'; 'V' for bfloat16, as its extensions store that.
  char kind = 'f';
  uint32_t size = 4;
};

}  // namespace cubinet
