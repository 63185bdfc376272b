#include "core/base/text.h"

#include <utf8cpp/utf8/unchecked.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// `bytes` start with a byte order mark. Damaged UTF-16 is not refused, and the text that it gives
// goes into keys and compiled code, so that text must not change.
std::string FromUtf16(absl::string_view bytes) {
  const bool is_big_endian = bytes[0] == '\xfe';
  std::u16string units;
  bool pair_is_open = false;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    const auto first = static_cast<uint8_t>(bytes[at]);
    const auto second = static_cast<uint8_t>(bytes[at + 1]);
    char16_t unit = is_big_endian ? first << 8 | second : second << 8 | first;
    // Whatever follows the first half of a surrogate pair counts as its second half.
    if (pair_is_open) unit = 0xdc00 | (unit & 0x3ff);
    pair_is_open = (unit & 0xfc00) == 0xd800;
    units += unit;
  }
  // utfcpp's checked calls throw on damage, and this one would read past half a pair at the end.
  const auto end = pair_is_open ? units.end() - 1 : units.end();
  std::string text;
  utf8::unchecked::utf16to8(units.begin(), end, std::back_inserter(text));
  if (pair_is_open) utf8::unchecked::append(units.back(), std::back_inserter(text));
  return text;
}

// Levenshtein's distance, without regard to letter case.
size_t EditDistance(absl::string_view word, absl::string_view other) {
  // row[i] is the distance from the first i letters of `word` to what has been read of `other`.
  std::vector<size_t> row(word.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : other) {
    size_t diagonal = row[0];
    ++row[0];
    for (size_t i = 1; i < row.size(); ++i) {
      const bool same = absl::ascii_tolower(c) == absl::ascii_tolower(word[i - 1]);
      const size_t above = row[i];
      row[i] = std::min({above + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = above;
    }
  }
  return row.back();
}

}  // namespace

absl::StatusOr<std::string> CleanText(absl::string_view name, absl::string_view bytes) {
  const bool utf16 = absl::StartsWith(bytes, "\xff\xfe") || absl::StartsWith(bytes, "\xfe\xff");
  std::string text =
      utf16 ? FromUtf16(bytes) : std::string(absl::StripPrefix(bytes, "\xef\xbb\xbf"));
  if (absl::StrContains(text, '\r')) absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  const size_t nul = text.find('\0');
  if (nul == std::string::npos) return text;
  const bool only_padding =
      text.find_first_not_of(std::string("\0\n", 2), nul) == std::string::npos;
  text.resize(nul);
  if (only_padding) return text;
  return Rejected(name, ":", std::ranges::count(text, '\n') + 1,
                  ": error: a NUL byte in a text file; if it is text, save it as UTF-8");
}

std::string ToValidUtf8(absl::string_view bytes) {
  std::string text(bytes);
  // utfcpp's replace_invalid would give one mark for a whole sequence, and not one for each byte.
  auto invalid = utf8::find_invalid(text.begin(), text.end());
  while (invalid != text.end()) {
    *invalid = '?';
    invalid = utf8::find_invalid(invalid + 1, text.end());
  }
  return text;
}

std::string EscapeMarkup(absl::string_view text) {
  std::string escaped;
  for (const char c : ToValidUtf8(text)) {
    const bool forbidden = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
    const bool special = absl::string_view("&<>\"'").find(c) != absl::string_view::npos;
    if (special) {
      absl::StrAppend(&escaped, "&#", int{c}, ";");
    } else {
      escaped += forbidden ? '?' : c;
    }
  }
  // XML also forbids U+FFFE and U+FFFF.
  return absl::StrReplaceAll(escaped, {{"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"}});
}

std::optional<uint64_t> ParseSize(absl::string_view text) {
  const size_t unit_at = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::string lower = absl::AsciiStrToLower(text.substr(unit_at));
  absl::string_view unit = absl::StripSuffix(lower, "b");
  const bool is_binary = unit.size() == 2 && unit.back() == 'i';
  if (is_binary) unit.remove_suffix(1);
  const double step = is_binary ? 1024 : 1000;
  const size_t letter = absl::string_view("kmgtpe").find(unit);
  double number = 0;
  if (unit.size() > 1 || letter == absl::string_view::npos ||
      !absl::SimpleAtod(text.substr(0, unit_at), &number)) {
    return std::nullopt;
  }
  for (size_t i = 0; !unit.empty() && i <= letter; ++i) number *= step;
  return number < 0x1p63 ? std::optional(static_cast<uint64_t>(number)) : std::nullopt;
}

std::string NearestWord(absl::string_view word, const std::vector<std::string>& candidates) {
  // A comparison takes time in proportion to the product of the two lengths.
  constexpr size_t kComparedBytes = 256;
  const auto distance = [&](absl::string_view other) {
    return EditDistance(word.substr(0, kComparedBytes), other.substr(0, kComparedBytes));
  };
  return candidates.empty() ? "" : std::ranges::min(candidates, {}, distance);
}

std::string ToPlainName(absl::string_view text) {
  std::string name;
  for (const char c : text) {
    if (absl::ascii_isalnum(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (!name.empty() && name.back() == '_') name.pop_back();
  return name;
}

std::string PlainNames::For(absl::string_view text) {
  constexpr size_t kLongest = 180;
  std::string stem = ToPlainName(text).substr(0, kLongest);
  if (stem.empty()) stem = "kernel";
  std::string name = stem;
  // Counting on from the stem's last number keeps many equal names from taking quadratic time.
  int& number = last_number_.try_emplace(absl::AsciiStrToLower(stem), 1).first->second;
  while (taken_.contains(absl::AsciiStrToLower(name))) {
    ++number;
    name = absl::StrCat(stem, "_", number);
  }
  taken_.insert(absl::AsciiStrToLower(name));
  return name;
}

}  // namespace cubinet
