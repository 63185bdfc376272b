#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cubinet/digest.h"

namespace cubinet {

// A stored value starts with SHA-256(key, SHA-256(payload)), so that neither a damaged value nor
// another key's passes for it.

inline Digest SealOf(const Digest& key, absl::string_view payload) {
  return Digest::Of(absl::StrCat(key.bytes(), Digest::Of(payload).bytes()));
}

inline std::string Seal(const Digest& key, absl::string_view payload) {
  return absl::StrCat(SealOf(key, payload).bytes(), payload);
}

// The payload, if the value is whole.
inline std::optional<absl::string_view> Unseal(const Digest& key, absl::string_view value) {
  if (value.size() < Digest::kSize) return std::nullopt;
  const absl::string_view payload = value.substr(Digest::kSize);
  if (SealOf(key, payload).bytes() != value.substr(0, Digest::kSize)) return std::nullopt;
  return payload;
}

}  // namespace cubinet
