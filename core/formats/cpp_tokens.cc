#include "core/formats/cpp_tokens.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/formats/cpp_source.h"

namespace cubinet {
namespace {

size_t NameLength(absl::string_view text) {
  size_t size = 0;
  while (size < text.size() && IsIdentifierCharacter(text[size])) ++size;
  return size;
}

// A number as the preprocessor reads it: with its digit separators, exponent and suffix.
size_t NumberLength(absl::string_view text) {
  size_t size = 1;
  for (; size < text.size(); ++size) {
    const char c = text[size];
    const bool is_exponent_sign =
        (c == '+' || c == '-') && absl::StrContains("eEpP", text[size - 1]);
    const bool is_separator =
        c == '\'' && size + 1 < text.size() && IsIdentifierCharacter(text[size + 1]);
    if (!IsIdentifierCharacter(c) && c != '.' && !is_exponent_sign && !is_separator) break;
  }
  return size;
}

bool StartsNumber(absl::string_view text) {
  if (text[0] == '.') return text.size() > 1 && absl::ascii_isdigit(text[1]);
  return absl::ascii_isdigit(text[0]);
}

CppToken TokenAt(absl::string_view code, size_t at) {
  using enum CppToken::Kind;
  const absl::string_view rest = code.substr(at);
  if (StartsNumber(rest)) return {kNumber, rest.substr(0, NumberLength(rest))};
  if (IsIdentifierCharacter(rest[0])) return {kName, rest.substr(0, NameLength(rest))};
  if (rest[0] == '"' || rest[0] == '\'')
    return {kLiteral, rest.substr(0, LiteralLength(code.substr(0, at), rest))};
  return {kSymbol, rest.substr(0, absl::StartsWith(rest, "::") ? 2 : 1)};
}

}  // namespace

std::vector<CppToken> TokenizeCpp(absl::string_view code) {
  std::vector<CppToken> tokens;
  for (size_t at = 0; at < code.size();) {
    if (absl::ascii_isspace(code[at])) {
      ++at;
      continue;
    }
    tokens.push_back(TokenAt(code, at));
    at += tokens.back().text.size();
  }
  return tokens;
}

}  // namespace cubinet
