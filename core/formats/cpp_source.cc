#include "core/formats/cpp_source.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cubinet {
namespace {

constexpr size_t kNotFound = absl::string_view::npos;
// C++ allows a raw string's delimiter no more characters.
constexpr size_t kMaxRawDelimiter = 16;

absl::string_view TrailingWord(absl::string_view text) {
  size_t start = text.size();
  while (start > 0 && IsIdentifierCharacter(text[start - 1])) --start;
  return text.substr(start);
}

size_t CommentLength(absl::string_view text) {
  if (absl::StartsWith(text, "/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (!absl::StartsWith(text, "//")) return 0;
  size_t end = text.find('\n');
  while (end != kNotFound && text[end - 1] == '\\') end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

void AddHeader(absl::string_view text, Includes& includes) {
  if (std::optional<HeaderName> header = ParseHeaderName(text)) {
    includes.headers.push_back(*std::move(header));
  } else {
    includes.computed = true;
  }
}

}  // namespace

bool IsIdentifierCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

size_t LiteralLength(absl::string_view before, absl::string_view text) {
  const absl::string_view prefix = TrailingWord(before);
  if (text[0] == '\'' && !prefix.empty() && prefix != "L" && prefix != "u" && prefix != "U" &&
      prefix != "u8") {
    return 1;  // A digit separator, or an apostrophe in an #error.
  }
  const size_t open = text.substr(0, kMaxRawDelimiter + 2).find('(');
  if (text[0] == '"' && open != kNotFound &&
      (prefix == "R" || prefix == "LR" || prefix == "uR" || prefix == "UR" || prefix == "u8R")) {
    const std::string close = absl::StrCat(")", text.substr(1, open - 1), "\"");
    const size_t end = text.find(close, open);
    return end == kNotFound ? text.size() : end + close.size();
  }
  size_t at = 1;
  for (; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text[0]) return at + 1;
    if (text[at] == '\\') ++at;
  }
  return std::min(at, text.size());
}

std::optional<HeaderName> ParseHeaderName(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  if (text.empty() || (text[0] != '"' && text[0] != '<')) return std::nullopt;
  const size_t end = text.find(text[0] == '"' ? '"' : '>', 1);
  if (end == kNotFound) return std::nullopt;
  return HeaderName{std::string(text.substr(1, end - 1)), text[0] == '"'};
}

std::string StripComments(absl::string_view source) {
  std::string text;
  text.reserve(source.size());
  // These line breaks were inside the current logical line, and are put back at its end.
  size_t owed_lines = 0;
  while (!source.empty()) {
    size_t size = 1;
    const size_t comment = source[0] == '/' ? CommentLength(source) : 0;
    if (comment != 0) {
      size = comment;
      owed_lines += std::count(source.begin(), source.begin() + size, '\n');
      text += ' ';
    } else if (source[0] == '\\' && absl::StartsWith(source, "\\\n")) {
      size = 2;
      ++owed_lines;
    } else if (source[0] == '\n') {
      text.append(1 + owed_lines, '\n');
      owed_lines = 0;
    } else {
      if (source[0] == '"' || source[0] == '\'') {
        size = LiteralLength(text, source);
      } else {
        while (size < source.size() && source[size] != '/' && source[size] != '\\' &&
               source[size] != '\n' && source[size] != '"' && source[size] != '\'') {
          ++size;
        }
      }
      text.append(source.data(), size);
    }
    source.remove_prefix(size);
  }
  return text;
}

Directive ParseDirective(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, "#")) return {};
  line = absl::StripLeadingAsciiWhitespace(line);
  const size_t size = std::ranges::find_if_not(line, IsIdentifierCharacter) - line.begin();
  return {line.substr(0, size), absl::StripAsciiWhitespace(line.substr(size))};
}

Includes ScanIncludes(absl::string_view source) {
  Includes includes;
  const std::string text = StripComments(source);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    auto [name, rest] = ParseDirective(line);
    if (name == "include" || name == "include_next") {
      AddHeader(rest, includes);
      continue;
    }
    if (name == "define") {
      const size_t value = std::min(rest.find_first_of(" \t"), rest.size());
      if (auto header = ParseHeaderName(rest.substr(value)))
        includes.macro_values.push_back(*header);
    }
    constexpr absl::string_view kProbe = "__has_include";
    for (size_t at = rest.find(kProbe); at != kNotFound; at = rest.find(kProbe)) {
      rest = absl::StripPrefix(rest.substr(at + kProbe.size()), "_next");
      rest = absl::StripLeadingAsciiWhitespace(rest);
      if (absl::ConsumePrefix(&rest, "(")) AddHeader(rest, includes);
    }
  }
  return includes;
}

std::string IncludePrefix(absl::string_view source) {
  const std::string text = StripComments(source);
  size_t end = 0;
  int depth = 0;
  bool has_new_include = false;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const auto [name, rest] = ParseDirective(line);
    if (name == "include" && ParseHeaderName(rest)) {
      has_new_include = true;
    } else if (absl::StartsWith(name, "if")) {
      ++depth;
    } else if (name == "endif") {
      --depth;
    } else if (name != "define" && name != "undef" && name != "pragma" && name != "error" &&
               !absl::StartsWith(name, "el")) {
      break;
    }
    // The prefix cannot end inside an #if.
    if (depth == 0 && has_new_include) {
      end = line.end() - text.data();
      has_new_include = false;
    }
  }
  return end == 0 ? "" : text.substr(0, end) + "\n";
}

}  // namespace cubinet
