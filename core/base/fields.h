#pragma once

// A list of byte strings as one: each is its size, in 8 bytes from the lowest, and then its bytes.
// Cubinet's libnvrtc and its Python hooks speak this, since neither may bring protobuf along.

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cubinet {

using Fields = std::vector<std::string>;

inline std::string JoinFields(const Fields& fields) {
  std::string bytes;
  for (const std::string& field : fields) {
    const uint64_t size = field.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
  }
  return bytes;
}

// Takes any bytes.
inline std::optional<Fields> SplitFields(std::string_view bytes) {
  Fields fields;
  while (!bytes.empty()) {
    uint64_t size = 0;
    if (bytes.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.remove_prefix(sizeof size);
    if (bytes.size() < size) return std::nullopt;
    fields.emplace_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  return fields;
}

}  // namespace cubinet
