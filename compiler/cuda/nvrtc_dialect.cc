#include "compiler/cuda/nvrtc_dialect.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/cuda/bit_builtins.h"
#include "compiler/job/virtual_paths.h"
#include "core/formats/cpp_tokens.h"

namespace cubinet {
namespace {

constexpr const char* kHostAndDevice = "__attribute__((host)) __attribute__((device)) ";
constexpr const char* kRenamedTypePrefix = "__own_";

// The standard headers whose functions are rewritten too. Those that are not constexpr, such as
// std::swap, do nothing that a GPU cannot.
constexpr std::array kValueHeaders = {"/array",
                                      "/tuple",
                                      "/bits/move.h",
                                      "/bits/stl_pair.h",
                                      "/bits/invoke.h",
                                      "/bits/stl_algobase.h",
                                      "/bits/stl_numeric.h"};

enum class Origin : uint8_t { kUser, kValueHeader, kSystem };

struct Token : CppToken {
  Origin origin = Origin::kSystem;
};

bool IsOneOf(absl::string_view text, std::initializer_list<absl::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// `literal` is the file's name in a line marker, with its quotes.
Origin OriginOf(absl::string_view literal) {
  const absl::string_view path = literal.substr(1, literal.size() - 2);
  if (!absl::StartsWith(path, kToolchainDirectory)) return Origin::kUser;
  const bool has_values = absl::StrContains(path, "/@host/") &&
                          std::ranges::any_of(kValueHeaders, [&](const char* name) {
                            return absl::EndsWith(path, name);
                          });
  return has_values ? Origin::kValueHeader : Origin::kSystem;
}

// Without the line markers and pragmas, which are all that has a '#' after preprocessing.
std::vector<Token> CodeTokens(absl::string_view text) {
  const std::vector<CppToken> all = TokenizeCpp(text);
  std::vector<Token> tokens;
  Origin origin = Origin::kSystem;
  const char* directive_end = text.data();
  for (size_t i = 0; i < all.size(); ++i) {
    const char* start = all[i].text.data();
    if (start < directive_end) continue;
    if (all[i].text != "#") {
      tokens.push_back({all[i], origin});
      continue;
    }
    directive_end = std::find(start, text.end(), '\n');
    const bool is_marker = i + 2 < all.size() && all[i + 1].kind == CppToken::Kind::kNumber;
    if (is_marker) origin = OriginOf(all[i + 2].text);
  }
  return tokens;
}

// What a declaration shows before its body, its initialiser or its end.
struct Head {
  // The first token after it: the '(' of a function's parameters, or one of ";={}".
  size_t end = 0;
  bool is_function = false;
  bool has_execution_space = false;
  // A namespace, a class or an extern "C" block, if a '{' follows.
  bool may_open_scope = false;
};

class Rewriter {
 public:
  explicit Rewriter(absl::string_view text) : text_(text), tokens_(CodeTokens(text)) {
    for (const Token& token : tokens_) {
      if (token.origin != Origin::kUser && token.kind == CppToken::Kind::kName)
        system_names_.insert(token.text);
    }
  }

  std::string Run() {
    for (size_t at = 0; at < tokens_.size();) at = ReadDeclaration(at);
    RenameOwnTypes();
    ReplaceBitBuiltins();
    std::string rewritten;
    const char* copied = text_.begin();
    for (const auto& [at, insertion] : insertions_) {
      const char* place = tokens_[at].text.begin();
      rewritten.append(copied, place).append(insertion);
      copied = place;
    }
    return rewritten.append(copied, text_.end());
  }

 private:
  absl::string_view Text(size_t at) const { return at < tokens_.size() ? tokens_[at].text : ""; }

  // The token after the group that opens at `at`; after that token alone if it opens none.
  size_t Skip(size_t at) const {
    int depth = 0;
    do {
      if (IsOneOf(Text(at), {"(", "[", "{"})) ++depth;
      if (IsOneOf(Text(at), {")", "]", "}"})) --depth;
      ++at;
    } while (depth > 0 && at < tokens_.size());
    return at;
  }

  // The same for template arguments. A '<' that was a comparison ends with its declaration.
  size_t SkipAngles(size_t at) const {
    for (int depth = 0; at < tokens_.size() && !IsOneOf(Text(at), {";", "}"}); at = Skip(at)) {
      if (Text(at) == "<") ++depth;
      if (Text(at) != ">") continue;
      --depth;
      if (depth == 0) return at + 1;
    }
    return at;
  }

  // Passes over all that must stay in front of an execution space.
  size_t SkipPrefixes(size_t at) const {
    while (true) {
      if (Text(at) == "template" && Text(at + 1) == "<") {
        at = SkipAngles(at + 1);
      } else if (Text(at) == "[" || Text(at) == "__extension__") {
        at = Skip(at);
      } else {
        return at;
      }
    }
  }

  bool IsExecutionSpace(size_t at) const {
    // The preprocessor has turned __device__ into __attribute__((device)), and so on.
    return Text(at) == "__attribute__" && IsOneOf(Text(at + 3), {"host", "device", "global"});
  }

  Head ReadHead(size_t at) const {
    Head head;
    bool is_enum = false;
    bool is_variable = false;
    while (at < tokens_.size() && !IsOneOf(Text(at), {";", "=", "{", "}"})) {
      const absl::string_view word = Text(at);
      head.has_execution_space |= IsExecutionSpace(at);
      head.may_open_scope |=
          IsOneOf(word, {"namespace", "struct", "class", "union", "\"C\"", "\"C++\""});
      is_enum |= word == "enum";
      if (word == "operator") {
        // Its name is made of symbols, "()" among them.
        at += Text(at + 1) == "(" ? 3 : 1;
        while (at < tokens_.size() && !IsOneOf(Text(at), {"(", ";"})) ++at;
        head.is_function = Text(at) == "(";
        break;
      }
      if (word == "(" && !is_variable) {
        // Otherwise these are a pointer's brackets, or a variable's initialiser.
        head.is_function =
            IsOneOf(Text(at + 1), {")", "::", "[", "."}) ||
            (at + 1 < tokens_.size() && tokens_[at + 1].kind == CppToken::Kind::kName);
        if (head.is_function) break;
        is_variable = true;
      }
      const bool has_operand = IsOneOf(word, {"__attribute__", "alignas", "decltype", "__decltype",
                                              "__typeof__", "explicit", "noexcept"});
      if (has_operand && Text(at + 1) == "(") ++at;
      at = word == "<" ? SkipAngles(at) : Skip(at);
    }
    head.may_open_scope &= !is_enum;
    head.end = at;
    return head;
  }

  // The token after the declaration or definition that goes on at `at`.
  size_t EndOfDeclaration(size_t at) const {
    while (at < tokens_.size() && Text(at) != "}") {
      const absl::string_view word = Text(at);
      at = Skip(at);
      if (word == ";") break;
      // After the braces of a member's initialiser comes another, or the constructor's body.
      if (word == "{" && !IsOneOf(Text(at), {",", "{"})) break;
    }
    return at;
  }

  // Reads one declaration in a namespace or a class, and gives the token after it. Of one that
  // opens such a scope it reads only the head, so that its members come next.
  size_t ReadDeclaration(size_t start) {
    if (IsOneOf(Text(start), {";", "}"})) return start + 1;
    if (IsOneOf(Text(start), {"public", "protected", "private"})) return start + 2;
    start = SkipPrefixes(start);
    const Head head = ReadHead(start);
    if (Text(head.end) == "{" && head.may_open_scope) return head.end + 1;
    const size_t end = std::max(EndOfDeclaration(head.end), start + 1);
    if (end > tokens_.size() || tokens_[start].origin == Origin::kSystem) return end;

    if (Text(start) == "typedef" && !head.is_function) NoteOwnType(head.end - 1);
    if (Text(start) == "using" && Text(start + 2) == "=") NoteOwnType(start + 1);
    const bool needs_none =
        IsOneOf(Text(start), {"typedef", "using", "static_assert", "template", "requires"}) ||
        IsOneOf(Text(end - 2), {"default", "delete"}) || Text(head.end - 1) == "main";
    if (head.is_function && !head.has_execution_space && !needs_none) {
      const bool has_linkage = Text(start) == "extern" && Text(start + 1) == "\"C\"";
      insertions_[has_linkage ? start + 2 : start] = kHostAndDevice;
    }
    return end;
  }

  void NoteOwnType(size_t at) {
    // The system's other names, such as value_type, are members that templates look for.
    const absl::string_view name = Text(at);
    const bool is_c_type = absl::EndsWith(name, "_t") || IsOneOf(name, {"uint", "ushort", "ulong"});
    if (tokens_[at].origin == Origin::kUser && is_c_type && system_names_.contains(name))
      own_types_.emplace(name, at);
  }

  void RenameOwnTypes() {
    for (size_t at = 2; at < tokens_.size(); ++at) {
      const auto own = own_types_.find(Text(at));
      if (own == own_types_.end() || at < own->second || tokens_[at].origin != Origin::kUser)
        continue;
      const bool is_the_systems = Text(at - 1) == "::" && Text(at - 2) == "std";
      if (!is_the_systems) insertions_[at] += kRenamedTypePrefix;
    }
  }

  void ReplaceBitBuiltins() {
    bool is_used = false;
    for (size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_[at].origin != Origin::kUser || !IsBitBuiltin(Text(at))) continue;
      insertions_[at] += kBitBuiltinPrefix;
      is_used = true;
    }
    if (is_used) insertions_[0].insert(0, BitBuiltinDefinitions());
  }

  const absl::string_view text_;
  const std::vector<Token> tokens_;
  std::set<absl::string_view> system_names_;
  // Each with the token at which the user defines it.
  std::map<absl::string_view, size_t> own_types_;
  // By the token that they go before.
  std::map<size_t, std::string> insertions_;
};

}  // namespace

std::string AllowNvrtcDialect(absl::string_view preprocessed) {
  return Rewriter(preprocessed).Run();
}

bool UnsilenceHostCalls(std::string& preprocessed) {
  std::string rewritten;
  bool found = false;
  bool in_silenced_file = false;
  for (absl::string_view line : absl::StrSplit(preprocessed, '\n')) {
    if (absl::StartsWith(line, "#pragma nv_exec_check_disable") ||
        absl::StartsWith(line, "#pragma hd_warning_disable")) {
      found = true;
      in_silenced_file = true;
      line = "";
    } else if (in_silenced_file && absl::StartsWith(line, "# ")) {
      // A line marker's flags 3 and 4 make a system header, which is silent too. Its flags 1 and 2
      // go to another file.
      const absl::string_view without_flags = line.substr(0, line.rfind('"') + 1);
      in_silenced_file = line.find_first_of("12", without_flags.size()) == absl::string_view::npos;
      if (in_silenced_file) line = without_flags;
    }
    absl::StrAppend(&rewritten, line, "\n");
  }
  if (found) preprocessed = std::move(rewritten);
  return found;
}

}  // namespace cubinet
