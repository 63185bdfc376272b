#include "core/formats/line_markers.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cubinet {
namespace {

// The language's limit.
constexpr size_t kMaxDelimiter = 16;
constexpr size_t kMaxOpenStrings = 64;

}  // namespace

std::optional<LineMarker> LineMarker::Parse(absl::string_view line) {
  if (!absl::ConsumePrefix(&line, "# ")) return std::nullopt;
  const size_t digits = line.find_first_not_of("0123456789");
  if (digits == 0 || digits == absl::string_view::npos) return std::nullopt;
  LineMarker marker{.line_number = line.substr(0, digits)};
  line.remove_prefix(digits);
  if (!absl::ConsumePrefix(&line, " \"")) return std::nullopt;
  const size_t end = line.rfind('"');
  if (end == absl::string_view::npos) return std::nullopt;
  marker.file = line.substr(0, end);
  marker.system_flags = line.substr(end + 1);
  marker.enters = absl::ConsumePrefix(&marker.system_flags, " 1");
  marker.returns = absl::ConsumePrefix(&marker.system_flags, " 2");
  return marker;
}

void LiteralLines::Pass(absl::string_view line) {
  is_continued_ = absl::EndsWith(absl::StripTrailingAsciiWhitespace(line), "\\");
  // So many are no real code, and then all the rest is kept as it is.
  if (ends_.size() > kMaxOpenStrings) return;
  for (size_t at = line.find('"'); at != absl::string_view::npos; at = line.find('"', at + 1)) {
    const absl::string_view before = line.substr(0, at);
    std::erase_if(ends_, [&](const std::string& end) { return absl::EndsWith(before, end); });
    if (!absl::EndsWith(before, "R") || ends_.size() > kMaxOpenStrings) continue;
    // No delimiter has the others, and so "ERROR", f(x) starts no literal.
    const absl::string_view after = line.substr(at + 1, kMaxDelimiter + 1);
    const size_t size = after.find_first_of("() \\\t");
    if (size != absl::string_view::npos && after[size] == '(')
      ends_.insert(absl::StrCat(")", after.substr(0, size)));
  }
}

}  // namespace cubinet
