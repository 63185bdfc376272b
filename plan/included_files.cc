#include "plan/included_files.h"

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/formats/line_markers.h"

namespace cubinet {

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
