#include "compiler/cuda/allow_list.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/cuda/request_files.h"
#include "core/base/status.h"
#include "core/formats/cpp_tokens.h"
#include "core/request/option_table.h"

namespace cubinet {

// The files of compiler/cuda/names/, by name. The build defines this function.
std::map<std::string, std::string> NameLists();

namespace {

// Why a request is outside the list, or nothing if it is inside.
using Doubt = std::optional<std::string>;
using Names = std::set<absl::string_view>;
using Tokens = std::span<const CppToken>;

// The releases whose NVRTC gives tests/cases/allowed.cu the machine code that their nvcc gives it.
constexpr std::array kComparedReleases = {"12.9.", "13.0.", "13.5."};

constexpr absl::string_view kAllowedSymbols = "{}[]()<>;:,.?+-*/%^&|~!=#";
// Token pasting and digraphs could spell anything, and the two compilers know other attributes.
// A launch is host code.
constexpr std::array kDoubtfulSpellings = {"##", "%:", "??", "[[", "<<<"};

// What the host's compiler says of the machine, and NVRTC does not.
constexpr absl::string_view kMachineMacroStarts =
    "__WORDSIZE __BYTE_ORDER __LITTLE_ENDIAN __BIG_ENDIAN __ORDER_ BYTE_ORDER LITTLE_ENDIAN "
    "BIG_ENDIAN __SIZEOF_ __CHAR_BIT__ __x86_64 __amd64 __aarch64__ __linux __unix _LP64 __GLIBC";

// The words of the lines that are no comment.
Names ReadNames(const char* file) {
  static const auto& lists = *new auto(NameLists());
  Names names;
  for (const absl::string_view line : absl::StrSplit(lists.at(file), '\n')) {
    if (absl::StartsWith(line, "#")) continue;
    for (const absl::string_view name : absl::StrSplit(line, ' ', absl::SkipEmpty()))
      names.insert(name);
  }
  return names;
}

bool IsAllowedName(absl::string_view name) {
  static const auto& allowed = *new Names(ReadNames("allowed_names.txt"));
  static const auto& system = *new Names(ReadNames("system_names.txt"));
  const bool reserved =
      name.size() > 1 && name[0] == '_' && (name[1] == '_' || absl::ascii_isupper(name[1]));
  return allowed.contains(name) || (!reserved && !system.contains(name));
}

// No suffix but f, u and l: no long double, and none of GNU's.
bool IsAllowedNumber(absl::string_view number) {
  const std::string text = absl::AsciiStrToLower(number);
  const bool hexadecimal = text.starts_with("0x");
  const bool real = text.find_first_of(hexadecimal ? ".p" : ".e") != std::string::npos;
  const std::string digits = hexadecimal ? "0123456789'xabcdefp" : "0123456789'be";
  return text.find_first_not_of(digits + (real ? ".+-f" : "ul")) == std::string::npos;
}

// Whether the '(' that starts `tokens` opens the parameters of a function's definition.
bool OpensDefinition(Tokens tokens) {
  int depth = 0;
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at].text == "(") ++depth;
    if (tokens[at].text != ")") continue;
    --depth;
    if (depth != 0) continue;
    const absl::string_view next = tokens[at + 1].text;
    return next == "{" || next == ":" || next == "-" || next == "->" || next == "const" ||
           next == "noexcept";
  }
  return false;
}

// Whether the __device__ that starts `tokens` surely belongs to a function and not to a variable.
// NVRTC's PTX does not show which of its variables are the user's.
bool MarksFunction(Tokens tokens) {
  static const auto& parameter_starts = *new Names(
      {")", "const", "bool", "char", "short", "int", "unsigned", "long", "float", "double"});
  for (size_t at = 1; at + 2 < tokens.size(); ++at) {
    const absl::string_view text = tokens[at].text;
    if (text == "operator") return true;
    if (absl::StrContains(";={[", text)) return false;
    if (text != "(") continue;
    const absl::string_view name = tokens[at - 1].text;
    if (absl::StartsWith(name, "__") || name == "alignas" || name == "decltype") return false;
    // Otherwise it may start a pointer to a function, or a variable's initialiser.
    if (parameter_starts.contains(tokens[at + 1].text) && tokens[at + 2].text != "(") return true;
    return tokens[at + 1].kind == CppToken::Kind::kName && OpensDefinition(tokens.subspan(at));
  }
  return false;
}

// "long double" or "double long".
bool StartsLongDouble(Tokens tokens) {
  return tokens.size() > 1 && Names{tokens[0].text, tokens[1].text} == Names{"long", "double"};
}

// The first token that is not allowed, or null.
const CppToken* FindDoubtfulToken(Tokens tokens) {
  for (size_t at = 0; at < tokens.size(); ++at) {
    const CppToken& token = tokens[at];
    bool allowed = true;
    switch (token.kind) {
      case CppToken::Kind::kName:
        allowed = token.text == "__device__" ? MarksFunction(tokens.subspan(at))
                                             : IsAllowedName(token.text);
        allowed = allowed && !StartsLongDouble(tokens.subspan(at));
        break;
      case CppToken::Kind::kNumber:
        allowed = IsAllowedNumber(token.text);
        break;
      case CppToken::Kind::kLiteral:
        // A name that touches it is a prefix, which makes it wide.
        allowed = at == 0 || tokens[at - 1].kind != CppToken::Kind::kName ||
                  tokens[at - 1].text.end() != token.text.begin();
        break;
      case CppToken::Kind::kSymbol:
        allowed = absl::StrContains(kAllowedSymbols, token.text[0]);
        break;
    }
    if (!allowed) return &token;
  }
  return nullptr;
}

// A piece of `code` that is not allowed; empty if there is none.
absl::string_view FindDoubtfulPiece(absl::string_view code) {
  for (const absl::string_view spelling : kDoubtfulSpellings) {
    if (const size_t at = code.find(spelling); at != absl::string_view::npos)
      return code.substr(at, spelling.size());
  }
  const std::vector<CppToken> tokens = TokenizeCpp(code);
  const CppToken* doubtful = FindDoubtfulToken(tokens);
  return doubtful != nullptr ? doubtful->text : "";
}

Doubt CheckDirective(const Directive& directive, const Request& request, const File& file) {
  const auto& [name, rest] = directive;
  if (name == "include") {
    const std::optional<HeaderName> header = ParseHeaderName(rest);
    // nvcc includes that one unasked, and NVRTC has its device side built in.
    const bool allowed = header && (FindIncluded(request, file, *header) != nullptr ||
                                    header->name == "cuda_runtime.h");
    return allowed ? Doubt() : absl::StrCat("includes ", rest);
  }
  if (name == "pragma" && rest != "once" && !absl::StartsWith(rest, "unroll"))
    return absl::StrCat("uses #pragma ", rest);
  static const auto& allowed = *new Names(
      {"define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "error", "pragma"});
  if (!allowed.contains(name)) return absl::StrCat("uses #", name);
  const absl::string_view piece = name == "error" ? "" : FindDoubtfulPiece(rest);
  return piece.empty() ? Doubt() : absl::StrCat("uses ", piece);
}

Doubt CheckFile(const Request& request, const File& file, const std::string& code) {
  // A declaration may span lines, so what is no directive is read as a whole.
  std::string outside_directives;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(code, '\n')) {
    ++number;
    const Directive directive = ParseDirective(line);
    absl::StrAppend(&outside_directives, directive.name.empty() ? line : "", "\n");
    if (directive.name.empty()) continue;
    if (const Doubt doubt = CheckDirective(directive, request, file))
      return absl::StrCat(file.path, ":", number, " ", *doubt);
  }
  const absl::string_view piece = FindDoubtfulPiece(outside_directives);
  if (piece.empty()) return std::nullopt;
  const auto line = 1 + std::count(outside_directives.c_str(), piece.begin(), '\n');
  return absl::StrCat(file.path, ":", line, " uses ", piece,
                      piece == "__device__" ? " on a variable" : "");
}

Doubt CheckSettings(const Request& request, const std::string& release) {
  const Options& options = request.options;
  if (std::ranges::none_of(kComparedReleases,
                           [&](const char* known) { return release.starts_with(known); })) {
    return absl::StrCat("NVRTC ", release, " was not compared with its nvcc");
  }
  if (request.emit == Format::kLtoIr) return "the output is LTO-IR";
  if (options.standard < 14) return "the standard is C++11";
  Doubt doubt;
  for (const OptionRow& row : OptionTable()) {
    if (!row.same_in_nvrtc && row.IsSetIn(options)) doubt = absl::StrCat(row.flag, " is set");
  }
  for (const auto* texts : {&options.defines, &options.undefines, &request.names}) {
    for (const std::string& text : *texts) {
      if (const absl::string_view piece = FindDoubtfulPiece(text); !piece.empty())
        doubt = absl::StrCat("the options use ", piece);
    }
  }
  return doubt;
}

bool TestsTheMachine(const std::string& code) {
  const std::vector<absl::string_view> starts = absl::StrSplit(kMachineMacroStarts, ' ');
  for (const absl::string_view line : absl::StrSplit(code, '\n')) {
    const auto [name, condition] = ParseDirective(line);
    if (!absl::StartsWith(name, "if") && name != "elif") continue;
    for (const CppToken& token : TokenizeCpp(condition)) {
      const auto starts_it = [&](absl::string_view start) {
        return absl::StartsWith(token.text, start);
      };
      if (std::ranges::any_of(starts, starts_it)) return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<Doubt> FindOutsideAllowList(const Request& request, const JobContext& context) {
  Doubt doubt = CheckSettings(request, context.toolchain->id().version);
  if (doubt) return doubt;
  CUBINET_RETURN_IF_ERROR(
      ForEachIncludedFile(request, context, [&](const File& file, const std::string& code) {
        doubt = CheckFile(request, file, code);
        return !doubt;
      }));
  return doubt;
}

absl::StatusOr<bool> SuitsSubstituteHeaders(const Request& request, const JobContext& context) {
  if (!request.options.nvcc.empty()) return false;
  bool suits = true;
  CUBINET_RETURN_IF_ERROR(
      ForEachIncludedFile(request, context, [&](const File&, const std::string& code) {
        // Whoever asks for NVRTC's own macro has thought of what it lacks.
        const bool knows_nvrtc = absl::StrContains(code, "__CUDACC_RTC__");
        suits = knows_nvrtc || (!absl::StrContains(code, "pop_macro") && !TestsTheMachine(code));
        return suits;
      }));
  return suits;
}

}  // namespace cubinet
