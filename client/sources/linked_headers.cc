#include "client/sources/linked_headers.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/formats/cpp_source.h"

namespace cubinet {
namespace {

// Outside every #if.
bool HasPragmaOnce(absl::string_view text) {
  const std::string code = StripComments(text);
  int depth = 0;
  for (const absl::string_view line : absl::StrSplit(code, '\n')) {
    const Directive directive = ParseDirective(line);
    if (absl::StartsWith(directive.name, "if")) ++depth;
    if (directive.name == "endif") --depth;
    if (depth == 0 && directive.name == "pragma" && directive.rest == "once") return true;
  }
  return false;
}

bool Guard(const std::vector<File*>& names) {
  const std::string text = CleanText("", *names[0]->content).value_or("");
  if (!HasPragmaOnce(text)) return false;
  const std::string macro = absl::StrCat(
      "__CUBINET_ONCE_", Digest::Of(std::ranges::min(names, {}, &File::path)->path).Hex());
  const std::string guarded =
      absl::StrCat("#ifndef ", macro, "\n#define ", macro, "\n#line 1\n", text, "\n\n#endif\n");
  for (File* name : names) *name = File::FromContent(name->path, guarded);
  return true;
}

}  // namespace

bool GuardLinkedHeaders(std::vector<File>& headers, const std::vector<std::string>& disk_paths) {
  std::map<Digest, int> copies;
  for (const File& header : headers) ++copies[header.digest];
  std::map<std::pair<Digest, std::string>, std::vector<File*>> by_file;
  for (size_t i = 0; i < headers.size(); ++i) {
    if (copies[headers[i].digest] > 1)
      by_file[{headers[i].digest, FileStamp(disk_paths[i])}].push_back(&headers[i]);
  }
  bool changed = false;
  for (const auto& [file, names] : by_file) changed = (names.size() > 1 && Guard(names)) || changed;
  return changed;
}

}  // namespace cubinet
