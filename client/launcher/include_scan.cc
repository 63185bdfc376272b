#include "client/launcher/include_scan.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"
#include "core/formats/cpp_source.h"

namespace cubinet {
namespace {

constexpr int kMaxMacroDepth = 6;
constexpr size_t kMaxExpansions = 20'000;
constexpr size_t kMaxNameSize = 1024;

absl::string_view SkipBlanks(absl::string_view text) {
  return absl::StripLeadingAsciiWhitespace(text);
}

absl::string_view LeadingIdentifier(absl::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, IsIdentifierCharacter) - text.begin());
}

// The "name" or <name> that starts `text`, with its marks; empty if there is none.
absl::string_view SpelledName(absl::string_view text) {
  if (text.empty() || (text[0] != '"' && text[0] != '<')) return "";
  const size_t end = text.substr(0, kMaxNameSize).find(text[0] == '"' ? '"' : '>', 1);
  return end == absl::string_view::npos || end == 1 ? "" : text.substr(0, end + 1);
}

// With the lines that continue it.
absl::string_view LogicalLine(absl::string_view text) {
  size_t end = text.find('\n');
  while (end != absl::string_view::npos &&
         absl::EndsWith(absl::StripSuffix(text.substr(0, end), "\r"), "\\"))
    end = text.find('\n', end + 1);
  return text.substr(0, end);
}

}  // namespace

bool IncludeScan::Add(const std::string& path) {
  const FileNode* node = files_.Follow(path);
  if (node == nullptr || node->kind() != FileNode::KIND_FILE) return false;
  found_.emplace(path, node);
  // A file that is reached through a link finds its neighbours beside the link.
  std::string folder = ParentOf(path);
  if (!added_.emplace(node, files_.Follow(folder)).second) return true;
  if (const auto entry = files_.Offer(*node); entry.ok())
    waiting_.emplace_back(std::move(folder), (*entry)->content.get());
  return true;
}

void IncludeScan::AddFile(const std::string& path) { Add(path); }

void IncludeScan::AddHeader(absl::string_view name) {
  Search(".", absl::StrCat("\"", name, "\""), /*everywhere=*/false);
}

void IncludeScan::AddMacro(const std::string& definition) {
  std::string& kept = given_macros_.emplace_back(definition);
  const size_t size = LeadingIdentifier(kept).size();
  if (const size_t equals = kept.find('='); equals != std::string::npos) kept[equals] = ' ';
  macros_.emplace(std::string_view(kept).substr(0, size), std::string_view(kept).substr(size));
}

void IncludeScan::Search(const std::string& folder, absl::string_view spelled, bool everywhere) {
  const absl::string_view name = spelled.substr(1, spelled.size() - 2);
  if (spelled[0] == '"' && Add(JoinPath(folder, name)) && !everywhere) return;
  if (!searched_.insert(absl::StrCat(everywhere, name)).second) return;
  for (const std::string& searched : folders_) {
    if (Add(JoinPath(searched, name)) && !everywhere) return;
  }
}

void IncludeScan::ScanDirective(const std::string& folder, absl::string_view line) {
  const absl::string_view directive = LeadingIdentifier(line);
  const absl::string_view rest = SkipBlanks(line.substr(directive.size()));
  if (directive == "include" || directive == "include_next" || directive == "import") {
    const absl::string_view spelled = SpelledName(rest);
    if (spelled.empty()) computed_.emplace(folder, rest.substr(0, kMaxNameSize));
    if (!spelled.empty()) Search(folder, spelled, directive == "include_next");
    return;
  }
  if (directive == "pragma" && absl::StartsWith(rest, "GCC") &&
      absl::StrContains(rest, "dependency"))
    compares_times_ = true;
  if (directive == "define") {
    const size_t size = LeadingIdentifier(rest).size();
    macros_.emplace(std::string_view(rest.data(), size),
                    std::string_view(rest.data() + size, rest.size() - size));
  }
  // Libraries wrap __has_include in macros of their own.
  for (const absl::string_view probe : {"has_include", "HAS_INCLUDE"}) {
    for (size_t at = rest.find(probe); at != absl::string_view::npos;
         at = rest.find(probe, at + 1)) {
      absl::string_view argument = rest.substr(at + probe.size());
      const bool is_next = absl::ConsumePrefix(&argument, "_next");
      argument = SkipBlanks(absl::StripPrefix(SkipBlanks(argument), "("));
      if (!SpelledName(argument).empty()) Search(folder, SpelledName(argument), is_next);
    }
  }
}

void IncludeScan::Scan(const std::string& folder, absl::string_view text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  for (size_t at = text.find('#'); at != absl::string_view::npos; at = text.find('#', at + 1)) {
    const size_t before = at == 0 ? absl::string_view::npos : text.find_last_not_of(" \t", at - 1);
    if (before != absl::string_view::npos && text[before] != '\n' && text[before] != '\r') continue;
    const absl::string_view line = LogicalLine(text.substr(at + 1));
    ScanDirective(folder, SkipBlanks(line));
    at += line.size();
  }
}

// Between angle brackets a macro may stand for any folder, as in Thrust's <thrust/system/NAME/a.h>.
size_t IncludeScan::StartOfMacro(absl::string_view text) const {
  if (!absl::StartsWith(text, "<")) return 0;
  for (size_t at = 1; at != 0; at = text.find('/', at) + 1) {
    const absl::string_view name = LeadingIdentifier(text.substr(at));
    if (macros_.contains({name.data(), name.size()})) return at;
  }
  return 1;
}

// Follows the forms that libraries use: a macro for the whole name or for a folder, perhaps with
// one parameter. NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
void IncludeScan::Expand(const std::string& folder, absl::string_view text, int depth) {
  ++expansions_;
  if (depth > kMaxMacroDepth || expansions_ > kMaxExpansions || text.size() > kMaxNameSize) return;
  const absl::string_view spelled = SpelledName(text);
  if (!spelled.empty()) Search(folder, spelled, /*everywhere=*/false);
  const absl::string_view opening = text.substr(0, StartOfMacro(text));
  const absl::string_view name = LeadingIdentifier(text.substr(opening.size()));
  const absl::string_view rest = text.substr(opening.size() + name.size());
  const auto [first, last] = macros_.equal_range({name.data(), name.size()});
  for (auto macro = first; macro != last; ++macro) {
    const absl::string_view definition(macro->second.data(), macro->second.size());
    const size_t parameter_end = definition.find(')');
    if (!absl::StartsWith(definition, "(")) {
      Expand(folder, absl::StrCat(opening, absl::StripAsciiWhitespace(definition), rest),
             depth + 1);
    } else if (absl::StartsWith(rest, "(") && parameter_end != absl::string_view::npos) {
      const std::string body = absl::StrReplaceAll(
          definition.substr(parameter_end + 1),
          {{definition.substr(1, parameter_end - 1), rest.substr(1, rest.find(')') - 1)},
           {"\\\n", ""}});
      Expand(folder, absl::StripAsciiWhitespace(body), depth + 1);
    }
  }
}

void IncludeScan::Run() {
  while (!waiting_.empty()) {
    for (; !waiting_.empty(); waiting_.pop_front())
      Scan(waiting_.front().first, *waiting_.front().second);
    // The files just scanned may have defined what an earlier #include needs.
    for (const auto& [folder, text] : computed_) Expand(folder, text, 0);
  }
}

}  // namespace cubinet
