#include "client/inventory/private_names.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cubinet {
namespace {

constexpr size_t kMaxLengthDigits = 3;
// An id is "_5f0bd9ce_4_p_cu_TAIL": a hash, the length of the source's name, that name, and more.
constexpr size_t kHashBytes = 10;

// Takes "4_p_cu" off the front of `text`, and gives "p_cu".
std::optional<absl::string_view> TakeCounted(absl::string_view& text) {
  const size_t digits = text.substr(0, kMaxLengthDigits + 1).find('_');
  size_t size = 0;
  if (digits == absl::string_view::npos || !absl::SimpleAtoi(text.substr(0, digits), &size) ||
      digits + 1 + size > text.size()) {
    return std::nullopt;
  }
  const absl::string_view counted = text.substr(digits + 1, size);
  text.remove_prefix(digits + 1 + size);
  return counted;
}

// Empty for the ids of CUDA 10 and older, which name a temporary file.
absl::string_view SourceInId(absl::string_view id) {
  if (id.size() < kHashBytes || id[kHashBytes - 1] != '_') return "";
  id.remove_prefix(kHashBytes);
  return TakeCounted(id).value_or("");
}

// Replaces each mangled name that is `marker` and an id with `replacement`.
void ReplaceNames(absl::string_view marker, absl::string_view replacement, StableSymbol& stable) {
  const absl::string_view symbol = stable.symbol;
  std::string result;
  size_t copied = 0;
  for (size_t at = symbol.find(marker); at != absl::string_view::npos;
       at = symbol.find(marker, std::max(at + 1, copied))) {
    const absl::string_view source = SourceInId(symbol.substr(at + marker.size()));
    // The name's length stands before it, but the name before that may end in digits too. The
    // fewest digits that give a possible length are the right ones.
    const size_t shortest = marker.size() + kHashBytes + source.size();
    for (size_t digits = 1; digits <= std::min(kMaxLengthDigits, at - copied); ++digits) {
      size_t size = 0;
      if (!absl::ascii_isdigit(symbol[at - digits])) break;
      if (!absl::SimpleAtoi(symbol.substr(at - digits, digits), &size) || size < shortest) continue;
      if (at + size > symbol.size()) break;
      absl::StrAppend(&result, symbol.substr(copied, at - digits - copied), replacement.size(),
                      replacement);
      copied = at + size;
      stable.source = std::string(source);
      break;
    }
  }
  absl::StrAppend(&result, symbol.substr(copied));
  stable.symbol = std::move(result);
}

}  // namespace

StableSymbol WithoutBuildIds(absl::string_view symbol) {
  StableSymbol stable{std::string(symbol)};
  // Relocatable code has "__nv_static_25_ID_" in front of a private symbol.
  if (absl::ConsumePrefix(&symbol, "__nv_static_")) {
    const std::optional<absl::string_view> id = TakeCounted(symbol);
    if (id && absl::ConsumePrefix(&symbol, "_")) {
      stable = {std::string(symbol), std::string(SourceInId(*id))};
    }
  }
  ReplaceNames("_GLOBAL__N_", "_GLOBAL__N_1", stable);
  ReplaceNames("_INTERNAL", "_INTERNAL", stable);
  return stable;
}

}  // namespace cubinet
