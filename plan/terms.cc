#include "plan/terms.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace cubinet {
namespace {

constexpr absl::string_view kPlaceholderEnd = "-relocated-folder-";

}  // namespace

const ToolRow* FindToolRow(absl::string_view name) {
  const auto* row = std::ranges::find(kToolTable, name, &ToolRow::name);
  return row != kToolTable.end() ? row : nullptr;
}

std::string ToolDescription(const v1::Plan::Tool& tool) {
  std::string text = absl::StrCat("cubinet-tool 1\n", tool.name(), "\n");
  for (const std::string& file : tool.files())
    absl::StrAppend(&text, absl::BytesToHexString(file), "\n");
  return text;
}

ReleaseName ToolRelease(const v1::Plan::Tool& tool) {
  const std::string digest = Digest::Of(ToolDescription(tool)).Hex();
  return *ReleaseName::Of("toolchains", absl::StrCat(tool.name(), "-", digest.substr(0, 32)));
}

Digest DigestFromBytes(absl::string_view bytes) {
  static_assert(std::is_trivially_copyable_v<Digest>);
  std::array<char, Digest::kSize> raw{};
  if (bytes.size() == raw.size()) std::ranges::copy(bytes, raw.begin());
  return std::bit_cast<Digest>(raw);
}

std::string Placeholder(int number) {
  return absl::StrCat("/cubinet", kPlaceholderEnd, absl::Dec(number, absl::kZeroPad2));
}

uint32_t PlaceholdersIn(absl::string_view text) {
  uint32_t bits = 0;
  while (const void* found =
             memmem(text.data(), text.size(), kPlaceholderEnd.data(), kPlaceholderEnd.size())) {
    text.remove_prefix(static_cast<const char*>(found) - text.data() + kPlaceholderEnd.size());
    uint32_t number = 0;
    if (absl::SimpleAtoi(text.substr(0, 2), &number) && number < kMaxPlaceholders)
      bits |= 1U << number;
  }
  return bits;
}

}  // namespace cubinet
