#pragma once

#include <array>
#include <compare>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

#pragma GCC visibility push(default)
namespace cubinet {

// A SHA-256 digest. A default one is all zeros, which no content has.
class Digest {
 public:
  static constexpr size_t kSize = 32;

  Digest() = default;
  static Digest Of(absl::string_view content);
  static absl::StatusOr<Digest> FromHex(absl::string_view hex);

  std::string Hex() const;
  absl::string_view bytes() const { return {bytes_.data(), kSize}; }

  friend auto operator<=>(const Digest&, const Digest&) = default;

 private:
  std::array<char, kSize> bytes_{};
};

}  // namespace cubinet
#pragma GCC visibility pop
