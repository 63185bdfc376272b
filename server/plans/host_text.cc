#include "server/plans/host_text.h"

#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/formats/line_markers.h"
#include "server/plans/preprocessed_text.h"

namespace cubinet {
namespace {

// These tools write a marker without a file, as "# 12", where the file stays the same.
bool IsBareMarker(absl::string_view line) {
  return absl::ConsumePrefix(&line, "# ") && !line.empty() &&
         line.find_first_not_of("0123456789") == absl::string_view::npos;
}

std::optional<Digest> DigestOfCode(absl::string_view text) {
  std::string without_bare_markers;
  without_bare_markers.reserve(text.size());
  LiteralLines literals;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (literals.NextIsLiteral() || !IsBareMarker(line))
      absl::StrAppend(&without_bare_markers, line, "\n");
    literals.Pass(line);
  }
  const std::optional<Digest> of_code = PreprocessedText::Read(without_bare_markers).code_digest;
  // Where the code can ask for its line, an edit that moves none still changes nothing.
  return of_code ? *of_code : Digest::Of(text);
}

}  // namespace

std::optional<Digest> DigestOfHostCode(absl::string_view text) {
  std::string code;
  code.reserve(text.size());
  LiteralLines literals;
  int depth = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool is_directive = !literals.NextIsLiteral() && absl::StartsWith(line, "#");
    literals.Pass(line);
    if (depth == 0 && !(is_directive && line == "#if 0")) {
      absl::StrAppend(&code, line, "\n");
      continue;
    }
    // The line breaks stay, since what follows may have no marker before it.
    code += '\n';
    if (!is_directive) continue;
    if (absl::StartsWith(line, "#el")) return std::nullopt;
    if (absl::StartsWith(line, "#if")) ++depth;
    if (absl::StartsWith(line, "#endif")) --depth;
  }
  if (depth != 0 || literals.NextIsLiteral()) return std::nullopt;
  return DigestOfCode(code);
}

std::optional<Digest> DigestOfStubs(absl::string_view text) {
  constexpr absl::string_view kStart = "__T";
  std::string renumbered;
  std::map<absl::string_view, size_t> numbers;
  size_t copied = 0;
  for (size_t at = text.find(kStart); at != absl::string_view::npos;
       at = text.find(kStart, at + 1)) {
    const size_t digits = at + kStart.size();
    const size_t end = text.find_first_not_of("0123456789", digits);
    // Only a whole word that is a parameter or an argument, and so gives no symbol.
    if (at == 0 || end == digits || end == absl::string_view::npos ||
        !absl::StrContains("(* ", text[at - 1]) || !absl::StrContains(",)", text[end]))
      continue;
    const size_t number = numbers.emplace(text.substr(at, end - at), numbers.size()).first->second;
    absl::StrAppend(&renumbered, text.substr(copied, digits - copied), "@", number);
    copied = end;
  }
  absl::StrAppend(&renumbered, text.substr(copied));
  return DigestOfCode(renumbered);
}

}  // namespace cubinet
