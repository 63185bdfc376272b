#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "client/inventory/symbol_graph.h"
#include "core/formats/ptx_declarations.h"
#include "core/formats/ptx_tokens.h"

namespace cubinet {
namespace {

using Node = SymbolGraph::Node;
using Word = std::string_view;

Word WordOf(absl::string_view text) { return {text.data(), text.size()}; }

Word TakeWord(PtxTokens& tokens) { return WordOf(tokens.Take()); }

void SkipLineOf(Word word, PtxTokens& tokens) { tokens.SkipLineOf({word.data(), word.size()}); }

bool IsAnyOf(Word word, std::initializer_list<Word> words) {
  return std::ranges::find(words, word) != words.end();
}

bool IsName(Word word) { return IsPtxName({word.data(), word.size()}); }

// Without line numbers, and without what only says who may see it.
std::vector<Word> WordsOf(const PtxDeclaration& declaration) {
  std::vector<Word> words;
  PtxTokens tokens(declaration.text);
  while (!tokens.Peek().empty()) {
    const Word word = TakeWord(tokens);
    if (word == ".loc") {
      SkipLineOf(word, tokens);
    } else if (!words.empty() || !IsAnyOf(word, {".visible", ".weak"})) {
      words.push_back(word);
    }
  }
  return words;
}

bool StartsStatement(const std::vector<Word>& words, size_t at) {
  return at > 0 && IsAnyOf(words[at - 1], {";", "{", "}", "(", ",", ":"});
}

// Not the "complete_tx" of ".mbarrier::complete_tx::bytes".
bool IsLabel(const std::vector<Word>& words, size_t at) {
  return at + 2 < words.size() && words[at + 1] == ":" && words[at + 2] != ":" && IsName(words[at]);
}

// The registers, parameters, labels and variables that a function declares.
class LocalNames {
 public:
  explicit LocalNames(const std::vector<Word>& words) {
    bool declaring = false;
    for (size_t i = 0; i < words.size(); ++i) {
      const Word word = words[i];
      if (word[0] == '.') {
        declaring = declaring || (IsAnyOf(word, {".reg", ".param", ".local", ".shared"}) &&
                                  StartsStatement(words, i));
      } else if (word == ";" || word == ")") {
        declaring = false;
      } else if (IsLabel(words, i) || (declaring && IsName(word))) {
        // "%r<5>" declares %r0 to %r4.
        const bool numbered = i + 1 < words.size() && words[i + 1] == "<";
        if (numbered) {
          prefixes_.insert(word);
        } else {
          names_.insert(word);
        }
      }
    }
  }

  // Counts them in the order in which they are asked for. Nothing for another name.
  std::optional<size_t> NumberOf(Word word) {
    const Word prefix = word.substr(0, word.find_last_not_of("0123456789") + 1);
    const bool numbered = prefix.size() < word.size() && prefixes_.contains(prefix);
    if (!numbered && !names_.contains(word)) return std::nullopt;
    return numbers_.emplace(word, numbers_.size()).first->second;
  }

 private:
  std::unordered_set<Word> names_;
  std::unordered_set<Word> prefixes_;
  std::unordered_map<Word, size_t> numbers_;
};

// Whether `word` is a type, and says no more than a width in a statement that starts with `opcode`.
bool IsMereWidth(Word word, Word opcode) {
  if (word.size() < 3 || word[0] != '.' || !absl::ascii_isdigit(word[2])) return false;
  // A signed load extends the sign.
  if (IsAnyOf(opcode, {"ld", "ldu"})) return word[1] == 'u' || word[1] == 'f';
  return IsAnyOf(opcode, {"st", "mov", ".param"}) && absl::StrContains("usf", word[1]);
}

// The content is a digest of the declaration with its names taken out, since another build numbers
// them differently: a local name becomes its number, and a global one an entry in `uses`.
Node NodeOf(const PtxDeclaration& declaration, const std::unordered_map<Word, size_t>& nodes) {
  Node node{declaration.kind, std::string(declaration.name)};
  node.offered =
      declaration.visible && (node.kind == Node::Kind::kData || node.kind == Node::Kind::kFunction);
  const std::vector<Word> words = WordsOf(declaration);
  LocalNames locals(words);
  std::string form;
  Word opcode;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word word = words[i];
    // How many registers of each type a body declares follows from its instructions.
    if (word == ".reg" && i > 0 && IsAnyOf(words[i - 1], {";", "{", "}"})) {
      while (i < words.size() && words[i] != ";") ++i;
      continue;
    }
    if (word == ";") opcode = "";
    if (IsAnyOf(word, {"ld", "ldu", "st", "mov"})) opcode = word;
    if (word == ".param" && StartsStatement(words, i)) opcode = word;
    // A modifier cannot be a symbol, even one that follows "::".
    const bool is_qualified = i > 1 && words[i - 1] == ":" && words[i - 2] == ":";
    const bool is_name = IsName(word) && !is_qualified;
    const std::optional<size_t> local = is_name ? locals.NumberOf(word) : std::nullopt;
    const auto global = is_name && !local ? nodes.find(word) : nodes.end();
    if (local) {
      absl::StrAppend(&form, "#", *local);
    } else if (global != nodes.end()) {
      form += "##";
      node.uses.push_back(global->second);
    } else if (IsMereWidth(word, opcode)) {
      form.append(".b").append(word.substr(2));
    } else {
      form += word;
    }
    form += ' ';
  }
  node.content = Digest::Of(form);
  return node;
}

}  // namespace

SymbolGraph GraphOfPtx(absl::string_view text) {
  std::vector<PtxDeclaration> declarations;
  std::unordered_map<Word, size_t> nodes;
  for (const PtxDeclaration& declaration : DeclarationsOf(text)) {
    const auto [node, is_new] = nodes.emplace(WordOf(declaration.name), declarations.size());
    if (is_new) declarations.push_back(declaration);
    // A definition takes the place of a prototype.
    if (declaration.kind != Node::Kind::kExternal) declarations[node->second] = declaration;
  }
  SymbolGraph graph;
  for (const PtxDeclaration& declaration : declarations) {
    graph.nodes.push_back(NodeOf(declaration, nodes));
  }
  return graph;
}

}  // namespace cubinet
