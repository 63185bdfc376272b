#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cubinet {

enum class Edit : uint8_t { kKeep, kRemove, kAdd };

// The fewest edits that turn `before` into `after`. It takes a bit for each pair of their lines.
std::vector<Edit> EditsBetween(const std::vector<std::string>& before,
                               const std::vector<std::string>& after);

}  // namespace cubinet
