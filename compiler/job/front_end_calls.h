#pragma once

// A front end, cicc or cudafe++, can be started before it is known which source it will compile.
// Its arguments and the first line of its text then have placeholders for the source's names, and
// front_end_shim.cc writes the real ones over them when it first needs them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cubinet {

// The module id, which goes into the names of private symbols, is made of the first two.
enum LateName : uint8_t {
  kSourceName,
  kSourcePath,
  kStubsFile,
  kIncludedFatbin,
  kNameInFirstLine,
  kLateNameCount,
};

// If this shows in a result, the front end has used a placeholder.
inline constexpr std::string_view kPlaceholderWord = "cubinetstandsin";
// With its NUL byte.
inline constexpr size_t kPlaceholderSize = 1024;
// Some of the placeholder stays behind the name, and shows if a tool goes by the old length.
inline constexpr size_t kMaxLateName = kPlaceholderSize - 4 * kPlaceholderWord.size();

// The word again and again, with the name's number in place of the second's first letter.
constexpr std::array<char, kPlaceholderSize> PlaceholderOf(size_t name) {
  std::array<char, kPlaceholderSize> text{};
  for (size_t i = 0; i + 1 < text.size(); ++i)
    text[i] = kPlaceholderWord[i % kPlaceholderWord.size()];
  text[kPlaceholderWord.size()] = static_cast<char>('0' + name);
  return text;
}

}  // namespace cubinet
