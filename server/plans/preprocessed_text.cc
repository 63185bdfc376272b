#include "server/plans/preprocessed_text.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/formats/line_markers.h"
#include "plan/terms.h"

namespace cubinet {

PreprocessedText PreprocessedText::Read(absl::string_view text) {
  std::string code;
  code.reserve(text.size());
  // Which file each part of the code is from decides whether it gets warnings.
  std::string origins;
  LineMarker last;
  LiteralLines literals;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool is_data = literals.NextIsLiteral();
    if (const auto marker = is_data ? std::nullopt : LineMarker::Parse(line)) {
      const bool only_counts = !marker->enters && !marker->returns && marker->file == last.file &&
                               marker->system_flags == last.system_flags;
      if (!only_counts)
        absl::StrAppend(&origins, code.size(), line.substr(line.find(' ', 2)), "\n");
      last = *marker;
    } else if (is_data || !absl::StripLeadingAsciiWhitespace(line).empty()) {
      absl::StrAppend(&code, line, "\n");
      literals.Pass(line);
    }
  }

  const bool knows_place = LongTextContains(code, "__builtin_source_location");
  PreprocessedText read{.reached_placeholders = PlaceholdersIn(code)};
  if (knows_place || LongTextContains(code, "__builtin_FILE"))
    read.reached_placeholders |= PlaceholdersIn(origins);
  if (!knows_place && !LongTextContains(code, "__builtin_LINE"))
    read.code_digest = Digest::Of(absl::StrCat(Digest::Of(code).bytes(), origins));
  return read;
}

}  // namespace cubinet
