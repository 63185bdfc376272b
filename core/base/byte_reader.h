#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/strings/string_view.h"

namespace cubinet {

// `size` bytes at `offset`, or nothing if they do not all lie in `bytes`.
inline std::optional<absl::string_view> Slice(absl::string_view bytes, uint64_t offset,
                                              uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.substr(offset, size);
}

// The little-endian value at `offset`, which need not be aligned.
template <typename T>
std::optional<T> ReadAt(absl::string_view bytes, uint64_t offset) {
  const std::optional<absl::string_view> slice = Slice(bytes, offset, sizeof(T));
  if (!slice) return std::nullopt;
  T value;
  std::memcpy(&value, slice->data(), sizeof(T));
  return value;
}

// The text at `offset`, up to a NUL byte or the end. Empty if `offset` is outside.
inline absl::string_view StringAt(absl::string_view bytes, uint64_t offset) {
  if (offset >= bytes.size()) return {};
  bytes.remove_prefix(offset);
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace cubinet
