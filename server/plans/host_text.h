#pragma once

// Digests of the C++ that cudafe++ and cicc write for the host's compiler, which an edit of a
// kernel's body leaves alone. Both take any bytes, and give nothing for a text that they cannot
// judge.

#include <optional>

#include "absl/strings/string_view.h"
#include "cubinet/digest.h"

namespace cubinet {

// cudafe++ keeps the device's code, in blocks of `#if 0`.
std::optional<Digest> DigestOfHostCode(absl::string_view text);

// cicc numbers the stubs' variables on from those of the kernels.
std::optional<Digest> DigestOfStubs(absl::string_view text);

}  // namespace cubinet
