#include "plan/line_markers.h"

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cubinet {

std::optional<LineMarker> LineMarker::Parse(absl::string_view line) {
  if (!absl::ConsumePrefix(&line, "# ")) return std::nullopt;
  const size_t digits = line.find_first_not_of("0123456789");
  if (digits == 0 || digits == absl::string_view::npos) return std::nullopt;
  line.remove_prefix(digits);
  if (!absl::ConsumePrefix(&line, " \"")) return std::nullopt;
  const size_t end = line.rfind('"');
  if (end == absl::string_view::npos) return std::nullopt;
  LineMarker marker{.file = line.substr(0, end), .system_flags = line.substr(end + 1)};
  marker.enters = absl::ConsumePrefix(&marker.system_flags, " 1");
  marker.returns = absl::ConsumePrefix(&marker.system_flags, " 2");
  return marker;
}

std::vector<v1::IncludedFile> IncludedFiles(absl::string_view preprocessed) {
  std::vector<v1::IncludedFile> files;
  std::set<std::pair<absl::string_view, bool>> seen;
  for (const absl::string_view line : absl::StrSplit(preprocessed, '\n')) {
    const std::optional<LineMarker> marker = LineMarker::Parse(line);
    // Clang enters "<built-in>" as if it were a file.
    if (!marker || !marker->enters || absl::StartsWith(marker->file, "<")) continue;
    const bool is_system = !marker->system_flags.empty();
    if (!seen.emplace(marker->file, is_system).second) continue;
    files.emplace_back().set_is_system(is_system);
    absl::CUnescape(marker->file, files.back().mutable_path());
  }
  return files;
}

}  // namespace cubinet
