#include "server/plans/preprocessed_text.h"

#include <cstring>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "plan/line_markers.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// The language's limit.
constexpr size_t kMaxDelimiter = 16;
constexpr size_t kMaxOpenStrings = 64;

bool Mentions(absl::string_view text, absl::string_view word) {
  return memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
}

// Tells the lines that may lie in a raw string literal, where an empty line is data. It reads no
// tokens, so it takes all that looks like the start of one for a start.
class RawStrings {
 public:
  bool MayBeOpen() const { return !ends_.empty(); }

  void Pass(absl::string_view line) {
    // So many are no real code, and then all the rest is kept as it is.
    if (ends_.size() > kMaxOpenStrings) return;
    for (size_t at = line.find('"'); at != absl::string_view::npos; at = line.find('"', at + 1)) {
      const absl::string_view before = line.substr(0, at);
      std::erase_if(ends_, [&](const std::string& end) { return absl::EndsWith(before, end); });
      if (!absl::EndsWith(before, "R") || ends_.size() > kMaxOpenStrings) continue;
      const size_t size = line.substr(at + 1, kMaxDelimiter + 1).find('(');
      if (size != absl::string_view::npos)
        ends_.insert(absl::StrCat(")", line.substr(at + 1, size)));
    }
  }

 private:
  // What comes before the closing quote of each.
  std::set<std::string> ends_;
};

}  // namespace

PreprocessedText PreprocessedText::Read(absl::string_view text) {
  std::string code;
  code.reserve(text.size());
  // Which file each part of the code is from decides whether it gets warnings.
  std::string origins;
  LineMarker last;
  RawStrings raw_strings;
  bool is_continued = false;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool is_data = is_continued || raw_strings.MayBeOpen();
    if (const auto marker = is_data ? std::nullopt : LineMarker::Parse(line)) {
      const bool only_counts = !marker->enters && !marker->returns && marker->file == last.file &&
                               marker->system_flags == last.system_flags;
      if (!only_counts)
        absl::StrAppend(&origins, code.size(), line.substr(line.find(' ', 2)), "\n");
      last = *marker;
    } else if (is_data || !absl::StripLeadingAsciiWhitespace(line).empty()) {
      absl::StrAppend(&code, line, "\n");
      raw_strings.Pass(line);
      is_continued = absl::EndsWith(absl::StripTrailingAsciiWhitespace(line), "\\");
    }
  }

  const bool knows_place = Mentions(code, "__builtin_source_location");
  PreprocessedText read{.reached_placeholders = PlaceholdersIn(code)};
  if (knows_place || Mentions(code, "__builtin_FILE"))
    read.reached_placeholders |= PlaceholdersIn(origins);
  if (!knows_place && !Mentions(code, "__builtin_LINE"))
    read.code_digest = Digest::Of(absl::StrCat(Digest::Of(code).bytes(), origins));
  return read;
}

}  // namespace cubinet
