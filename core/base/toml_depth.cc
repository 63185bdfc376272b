#include "core/base/toml_depth.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"

namespace cubinet {
namespace {

// The length of the string that starts `text`, with its quotes.
size_t StringLength(absl::string_view text) {
  const char quote = text[0];
  const std::string mark(absl::StartsWith(text, std::string(3, quote)) ? 3 : 1, quote);
  for (size_t at = mark.size(); at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (absl::StartsWith(text.substr(at), mark)) {
      // The text of a long string may end in quotes.
      return mark.size() == 1 ? at + 1 : std::min(text.find_first_not_of(quote, at), text.size());
    }
  }
  return text.size();
}

}  // namespace

size_t FindTooDeepKey(absl::string_view toml) {
  size_t dots = 0;
  for (size_t at = 0; at < toml.size(); ++at) {
    const char c = toml[at];
    // Dots in strings and comments separate nothing. A comment's line end is still looked at.
    if (c == '"' || c == '\'') at += StringLength(toml.substr(at)) - 1;
    if (c == '#') at = std::min(toml.find('\n', at), toml.size()) - 1;
    if (c == '=' || c == ',' || c == '\n') dots = 0;
    if (c == '.') ++dots;
    if (dots == kMaxKeyParts) return 1 + std::ranges::count(toml.substr(0, at), '\n');
  }
  return 0;
}

}  // namespace cubinet
