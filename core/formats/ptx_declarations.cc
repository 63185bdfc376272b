#include "core/formats/ptx_declarations.h"

#include <map>
#include <set>

#include "core/formats/ptx_tokens.h"

namespace cubinet {
namespace {

using Kind = PtxDeclaration::Kind;

// Takes the tokens through the semicolon, or through the brace that ends a body. What is neither a
// function nor data gets no name.
PtxDeclaration TakeDeclaration(PtxTokens& tokens) {
  const absl::string_view first = tokens.Take();
  if (first == ".version" || first == ".target" || first == ".address_size" || first == ".file") {
    tokens.SkipLineOf(first);
    return {};
  }
  PtxDeclaration declaration{.visible = first == ".visible"};
  bool is_function = false;
  int depth = 0;
  absl::string_view word = first;
  absl::string_view previous;
  while (true) {
    if (word == "{" || word == "(") ++depth;
    if (word == "}" || word == ")") --depth;
    if (depth <= 0) {
      is_function = is_function || word == ".entry" || word == ".func";
      if (word == ".entry") declaration.kind = Kind::kKernel;
      if (word == ".func") declaration.kind = Kind::kFunction;
      if (declaration.name.empty() && IsPtxName(word)) declaration.name = word;
      if (word == "}" && (is_function || first == ".section")) break;
      // A pragma can stand between a function's head and its body.
      if (word == ";" && !(is_function && previous == ".pragma")) break;
    }
    if (tokens.Peek().empty()) break;
    previous = word;
    word = tokens.Take();
  }
  if (first == ".section") return {};
  if (is_function && word == ";") declaration.kind = Kind::kExternal;
  declaration.text = absl::string_view(first.data(), word.end() - first.begin());
  return declaration;
}

}  // namespace

bool IsPtxName(absl::string_view token) {
  return absl::ascii_isalpha(token[0]) || token[0] == '_' || token[0] == '$' || token[0] == '%';
}

std::vector<PtxDeclaration> DeclarationsOf(absl::string_view ptx) {
  std::vector<PtxDeclaration> declarations;
  for (PtxTokens tokens(ptx); !tokens.Peek().empty();) {
    const PtxDeclaration declaration = TakeDeclaration(tokens);
    if (!declaration.name.empty()) declarations.push_back(declaration);
  }
  return declarations;
}

std::string WithOnlyKernel(absl::string_view ptx, absl::string_view symbol, bool keep_lines) {
  if (absl::StrContains(ptx, ".debug_info")) return std::string(ptx);
  const std::vector<PtxDeclaration> declarations = DeclarationsOf(ptx);
  // A prototype and its definition have one name.
  std::multimap<absl::string_view, absl::string_view> texts;
  std::vector<absl::string_view> unread = {symbol};
  for (const PtxDeclaration& declaration : declarations) {
    texts.emplace(declaration.name, declaration.text);
    if (declaration.kind == Kind::kData) unread.push_back(declaration.name);
  }
  std::set<absl::string_view> kept(unread.begin(), unread.end());
  unread.assign(kept.begin(), kept.end());
  while (!unread.empty()) {
    const auto [first, last] = texts.equal_range(unread.back());
    unread.pop_back();
    for (auto text = first; text != last; ++text) {
      for (PtxTokens tokens(text->second); !tokens.Peek().empty();) {
        const absl::string_view word = tokens.Take();
        if (texts.contains(word) && kept.insert(word).second) unread.push_back(word);
      }
    }
  }

  std::string cut;
  const char* copied = ptx.begin();
  for (const PtxDeclaration& declaration : declarations) {
    if (kept.contains(declaration.name)) continue;
    cut.append(copied, declaration.text.begin());
    if (keep_lines) cut.append(std::ranges::count(declaration.text, '\n'), '\n');
    copied = declaration.text.end();
  }
  return cut.append(copied, ptx.end());
}

}  // namespace cubinet
