#include "cubinet/format.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/types/format_table.h"

namespace cubinet {
namespace {

static_assert(std::ranges::all_of(kFormatTable,
                                  [](const FormatRow& row) { return &RowOf(row.format) == &row; }),
              "the rows must be in the order of Format");

Format FormatOfExtension(absl::string_view extension) {
  if (extension.empty()) return Format::kUnspecified;
  for (const FormatRow& row : kFormatTable) {
    if (std::ranges::count(row.extensions, extension) != 0) return row.format;
  }
  return Format::kUnspecified;
}

std::string JoinWithOr(const std::vector<absl::string_view>& words) {
  if (words.size() < 2) return absl::StrJoin(words, "");
  return absl::StrCat(absl::StrJoin(words.begin(), words.end() - 1, ", "), " or ", words.back());
}

}  // namespace

absl::string_view FormatName(Format format) { return RowOf(format).name; }

absl::string_view FormatExtension(Format format) { return RowOf(format).extensions[0]; }

absl::StatusOr<Format> ParseFormat(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  for (const Format format : AllFormats()) {
    if (FormatName(format) == lower) return format;
  }
  const Format by_extension = FormatOfExtension("." + lower);
  if (by_extension != Format::kUnspecified) return by_extension;
  return Rejected("'", name, "' is no format: use ", ListOfNames(AllFormats()));
}

Format FormatOfPath(absl::string_view path) { return FormatOfExtension(LowerCaseExtension(path)); }

std::vector<Format> AllFormats() {
  std::vector<Format> formats;
  for (const FormatRow& row : kFormatTable) {
    if (row.format != Format::kUnspecified && !row.is_internal) formats.push_back(row.format);
  }
  return formats;
}

std::vector<Format> LinkableFormats() {
  std::vector<Format> formats = AllFormats();
  std::erase_if(formats, [](Format format) { return !RowOf(format).can_be_linked; });
  return formats;
}

std::string ListOfNames(const std::vector<Format>& formats) {
  std::vector<absl::string_view> names;
  names.reserve(formats.size());
  for (const Format format : formats) names.push_back(FormatName(format));
  return JoinWithOr(names);
}

std::string ListOfExtensions(const std::vector<Format>& formats) {
  std::vector<absl::string_view> extensions;
  for (const Format format : formats) {
    for (const absl::string_view extension : RowOf(format).extensions) {
      if (!extension.empty()) extensions.push_back(extension);
    }
  }
  return JoinWithOr(extensions);
}

}  // namespace cubinet
