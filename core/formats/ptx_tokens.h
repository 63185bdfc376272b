#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace cubinet {

// The length of the comment or string at the start of `text`, or 0.
inline size_t CommentOrStringLength(absl::string_view text) {
  const auto through = [&](absl::string_view end, size_t from) {
    const size_t at = text.find(end, from);
    return at == absl::string_view::npos ? text.size() : at + end.size();
  };
  if (text[0] == '"') return std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
  if (text[0] != '/') return 0;
  if (absl::StartsWith(text, "//")) return through("\n", 2);
  return absl::StartsWith(text, "/*") ? through("*/", 2) : 0;
}

// Splits PTX into words, directives and single punctuation marks, and skips comments and strings. A
// token points into the text, and is empty at the end of it.
class PtxTokens {
 public:
  explicit PtxTokens(absl::string_view text) : rest_(text) { Take(); }

  absl::string_view Peek() const { return next_; }

  absl::string_view Take() {
    const absl::string_view taken = next_;
    while (!rest_.empty()) {
      const size_t skip = absl::ascii_isspace(rest_[0]) ? 1 : CommentOrStringLength(rest_);
      if (skip == 0) break;
      rest_.remove_prefix(skip);
    }
    size_t size = std::min<size_t>(1, rest_.size());
    if (size == 1 && (rest_[0] == '.' || IsWordCharacter(rest_[0]))) {
      const bool number = absl::ascii_isdigit(rest_[0]);
      while (size < rest_.size() &&
             (IsWordCharacter(rest_[size]) || (number && rest_[size] == '.'))) {
        ++size;
      }
    }
    next_ = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool TakeIf(absl::string_view token) {
    if (next_.empty() || next_ != token) return false;
    Take();
    return true;
  }

  // `taken` is the token that Take() gave last.
  void SkipLineOf(absl::string_view taken) {
    while (!next_.empty() && std::find(taken.data(), next_.data(), '\n') == next_.data()) {
      taken = Take();
    }
  }

  // Gives 0 if the token is no number.
  uint32_t TakeNumber() {
    const absl::string_view token = Take();
    uint32_t value = 0;
    const bool hex = absl::StartsWith(token, "0x");
    const bool parsed = hex ? absl::SimpleHexAtoi(token, &value) : absl::SimpleAtoi(token, &value);
    return parsed ? value : 0;
  }

  std::array<uint32_t, 3> TakeShape() {
    std::array<uint32_t, 3> shape = {TakeNumber(), 1, 1};
    for (size_t axis = 1; axis < 3 && TakeIf(","); ++axis) shape[axis] = TakeNumber();
    return shape;
  }

 private:
  static bool IsWordCharacter(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%';
  }

  absl::string_view rest_;
  absl::string_view next_;
};

}  // namespace cubinet
