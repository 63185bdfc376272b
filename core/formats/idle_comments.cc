#include "core/formats/idle_comments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <initializer_list>

namespace cubinet {
namespace {

constexpr size_t kNotFound = absl::string_view::npos;

bool HasAny(absl::string_view text, std::initializer_list<absl::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](absl::string_view part) { return absl::StrContains(text, part); });
}

absl::string_view FirstLine(absl::string_view text) { return text.substr(0, text.find('\n')); }

absl::string_view LastLine(absl::string_view text) { return text.substr(text.rfind('\n') + 1); }

// Whether a compiler surely ignores the comment. Odd bytes and a nested /* get warnings, and the
// three words are lint's, which turn warnings off.
bool IsOrdinary(absl::string_view comment) {
  const auto is_plain = [](char c) { return absl::ascii_isprint(c) || c == '\t' || c == '\n'; };
  return std::ranges::all_of(comment, is_plain) &&
         !HasAny(comment.substr(1), {"/*", "ARGSUSED", "NOTREACHED", "VARARGS"});
}

// The length of the literal, or the lone quote, that starts `rest`. 0 if that is in doubt.
size_t QuotedLength(absl::string_view before, absl::string_view rest) {
  const char quote = rest[0];
  const char prefix = before.empty() ? ' ' : before.back();
  if (quote == '"' && prefix == 'R') return 0;
  // After a letter or digit, an apostrophe may be a separator.
  if (quote == '"' || !absl::ascii_isalnum(prefix)) {
    for (size_t at = 1; at < rest.size() && rest[at] != '\n'; at += rest[at] == '\\' ? 2 : 1) {
      if (rest[at] == quote) return at + 1;
    }
  }
  return HasAny(FirstLine(rest).substr(1), {"/", "\"", "\\"}) ? 0 : 1;
}

// The length of the comment that starts `rest`. 0 if that is in doubt.
size_t CommentLength(absl::string_view before, absl::string_view rest) {
  const absl::string_view line = LastLine(before);
  const size_t open = line.rfind('<');
  // It may be part of a header's name.
  if (open != kNotFound && line.find('>', open) == kNotFound &&
      (absl::StrContains(line, "include") || !HasAny(line.substr(open), {" ", "\t"})))
    return 0;
  if (absl::EndsWith(line, "\\")) return 0;
  if (rest[1] == '/') return absl::EndsWith(FirstLine(rest), "\\") ? 0 : FirstLine(rest).size();
  const size_t end = rest.find("*/", 2);
  return end == kNotFound ? 0 : end + 2;
}

}  // namespace

std::string WithoutIdleComments(absl::string_view source) {
  // A joined line may hide where a comment or a raw string starts or ends.
  if (HasAny(source, {"?\?/", "/\\\n", "*\\\n", "R\\\n", "\\ ", "\\\t", "\r"}))
    return std::string(source);
  std::string text;
  for (absl::string_view rest = source; !rest.empty();) {
    const bool is_comment = absl::StartsWith(rest, "//") || absl::StartsWith(rest, "/*");
    size_t size = 0;
    if (is_comment) {
      size = CommentLength(text, rest);
    } else if (rest[0] == '"' || rest[0] == '\'') {
      size = QuotedLength(text, rest);
    } else {
      size = std::min(rest.find_first_of("/\"'", 1), rest.size());
    }
    if (size == 0) return std::string(source);
    const absl::string_view piece = rest.substr(0, size);
    rest.remove_prefix(size);
    // A comment with code after it on its line stays, since that code would move.
    if (!is_comment || (!rest.empty() && rest[0] != '\n') || !IsOrdinary(piece)) {
      text.append(piece.data(), piece.size());
    } else if (const auto breaks = std::ranges::count(piece, '\n'); breaks != 0) {
      // Its line breaks stay, so that later lines keep their numbers.
      text.append("/*").append(breaks, '\n').append("*/");
    } else {
      text.erase(text.find_last_not_of(" \t") + 1);
    }
  }
  return text;
}

}  // namespace cubinet
