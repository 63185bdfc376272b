#pragma once

#include <cstddef>

#include "absl/strings/string_view.h"

namespace cubinet {

// toml++ limits how deep values nest, but recurses without limit over the parts of a dotted key.
inline constexpr size_t kMaxKeyParts = 16;

// The line of the first key that has more; 0 if there is none.
size_t FindTooDeepKey(absl::string_view toml);

}  // namespace cubinet
