#include "core/base/paths.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cubinet {

std::string JoinPath(absl::string_view head, absl::string_view tail) {
  if (head.empty() || absl::StartsWith(tail, "/")) return std::string(tail);
  return absl::StrCat(head, head.back() == '/' ? "" : "/", tail);
}

std::string ParentOf(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string BaseName(absl::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string LowerCaseExtension(absl::string_view path) {
  return absl::AsciiStrToLower(BaseName(path).substr(StemOf(path).size()));
}

std::string StemOf(absl::string_view path) {
  const std::string name = BaseName(path);
  return name.substr(0, name.rfind('.'));
}

std::string NormalizePath(absl::string_view path) {
  // Most paths are normal already.
  if (!path.empty() && path[0] != '.' && path.back() != '/' && !absl::StrContains(path, "/.") &&
      !absl::StrContains(path, "//"))
    return std::string(path);
  const bool absolute = absl::StartsWith(path, "/");
  std::vector<absl::string_view> parts;
  for (const absl::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (part != "." && (part != ".." || !absolute)) {
      parts.push_back(part);
    }
  }
  if (parts.empty() && !absolute) return ".";
  return absl::StrCat(absolute ? "/" : "", absl::StrJoin(parts, "/"));
}

std::optional<std::string> PathBelow(absl::string_view folder, absl::string_view path) {
  if (folder == path) return ".";
  if (!absl::ConsumePrefix(&path, folder)) return std::nullopt;
  if (folder != "/" && !absl::ConsumePrefix(&path, "/")) return std::nullopt;
  return std::string(path);
}

}  // namespace cubinet
