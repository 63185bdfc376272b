#include "core/base/text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

void AppendUtf8(uint32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int trailing = 1 + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
  text += static_cast<char>((0xff80 >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
  }
}

std::string FromUtf16(absl::string_view bytes) {
  const size_t high = bytes[0] == '\xfe' ? 0 : 1;
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + high]) << 8 | static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    AppendUtf8(code, text);
  }
  return text;
}

// The length of the valid sequence at the start of `bytes`, or 0.
size_t SequenceLength(absl::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xe0) + static_cast<size_t>(lead >= 0xf0);
  if (bytes.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3f);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ? 0 : length;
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
  for (size_t at = 0; at < bytes.size();) {
    const size_t length = absl::ascii_isascii(bytes[at]) ? 1 : SequenceLength(bytes.substr(at));
    if (length == 0) text[at] = '?';
    at += std::max<size_t>(length, 1);
  }
  return text;
}

std::string EscapeMarkup(absl::string_view text) {
  std::string escaped;
  for (const char c : ToValidUtf8(text)) {
    const bool forbidden = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
    const bool special = absl::string_view("&<>\"'").find(c) != absl::string_view::npos;
    escaped += special ? absl::StrCat("&#", int{c}, ";") : std::string(1, forbidden ? '?' : c);
  }
  return absl::StrReplaceAll(escaped, {{"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"}});
}

std::optional<uint64_t> ParseSize(absl::string_view text) {
  const size_t unit_at = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::string lower = absl::AsciiStrToLower(text.substr(unit_at));
  absl::string_view unit = absl::StripSuffix(lower, "b");
  const double step = unit.size() == 2 && absl::ConsumeSuffix(&unit, "i") ? 1024 : 1000;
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
  constexpr size_t kComparedBytes = 256;
  const auto distance = [word = word.substr(0, kComparedBytes)](absl::string_view other) {
    std::vector<size_t> row(word.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : other.substr(0, kComparedBytes)) {
      size_t diagonal = row[0]++;
      for (size_t i = 1; i < row.size(); ++i) {
        const bool same = absl::ascii_tolower(c) == absl::ascii_tolower(word[i - 1]);
        diagonal = std::exchange(row[i],
                                 std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
      }
    }
    return row.back();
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
  int& number = last_number_.try_emplace(absl::AsciiStrToLower(stem), 1).first->second;
  while (!taken_.insert(absl::AsciiStrToLower(name)).second)
    name = absl::StrCat(stem, "_", ++number);
  return name;
}

}  // namespace cubinet
