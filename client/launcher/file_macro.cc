#include "client/launcher/file_macro.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/formats/cpp_source.h"

namespace cubinet {
namespace {

constexpr int kMaxDepth = 8;

class Search {
 public:
  explicit Search(const IncludeScan::Macros& macros) : macros_(macros) {}

  // NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
  bool InCode(absl::string_view code, int depth) {
    while (!code.empty() && depth < kMaxDepth) {
      size_t size = std::ranges::find_if_not(code, IsIdentifierCharacter) - code.begin();
      if (size != 0 && InName({code.data(), size}, depth)) return true;
      if (size == 0) size = code[0] == '"' ? LiteralLength("", code) : 1;
      code.remove_prefix(std::clamp<size_t>(size, 1, code.size()));
    }
    return false;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion)
  bool InName(std::string_view name, int depth) {
    if (name == "__FILE__") return true;
    const auto [first, last] = macros_.equal_range(name);
    if (first == last) return false;
    if (const auto [known, is_new] = answers_.emplace(name, false); !is_new) return known->second;
    for (auto macro = first; macro != last; ++macro) {
      if (!InCode({macro->second.data(), macro->second.size()}, depth + 1)) return false;
    }
    answers_[name] = true;
    return true;
  }

  const IncludeScan::Macros& macros_;
  std::map<std::string_view, bool> answers_;
};

}  // namespace

bool SurelyNamesItself(absl::string_view source, const IncludeScan::Macros& macros) {
  const std::string code = StripComments(source);
  Search search(macros);
  int open_ifs = 0;
  for (const absl::string_view line : absl::StrSplit(code, '\n')) {
    const absl::string_view directive = ParseDirective(line).name;
    if (absl::StartsWith(directive, "if")) ++open_ifs;
    if (directive == "endif") --open_ifs;
    if (directive.empty() && open_ifs == 0 && search.InCode(line, 0)) return true;
  }
  return false;
}

}  // namespace cubinet
