#include "compiler/stages/known_errors.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cubinet {
namespace {

// Empty if the diagnostic is not about a header that was not found.
absl::string_view AdviceOnMissingHeader(const std::string& message) {
  const bool from_nvrtc = message.starts_with("cannot open source file");
  const bool from_gcc = message.ends_with(": No such file or directory");
  if (!from_nvrtc && !from_gcc) return "";
  if (message.starts_with(from_nvrtc ? "cannot open source file \"/" : "/"))
    return "a compile sees no file by its absolute path: give its folder with -I";
  if (from_nvrtc) {
    return "NVRTC sees only the toolchain, the source's folder and the folders given with -I; for "
           "the host's standard headers, leave out --frontend nvrtc";
  }
  return "a compile sees only the standard headers, the toolchain, the source's folder and the "
         "folders given with -I";
}

absl::string_view OtherAdvice(const Diagnostic& diagnostic, Stage stage) {
  const std::string& message = diagnostic.message;
  const bool is_host_code = absl::StrContains(message, "not allowed in JIT mode") ||
                            message.starts_with("identifier \"cuda") ||
                            absl::StrContains(diagnostic.context, "<<<");
  if (stage == Stage::kNvrtc && is_host_code)
    return "NVRTC takes no host code; nvcc's front end does";
  if (absl::StrContains(message, "Unresolved extern"))
    return "define it in this source, or compile with --relocatable and then `cubinet link`";
  const bool is_ascii = std::ranges::all_of(diagnostic.context, absl::ascii_isascii);
  if (message.starts_with("extended character ") || (message == "unrecognized token" && !is_ascii))
    return "this line has a character outside ASCII, such as a no-break space or a curly quote";
  return "";
}

}  // namespace

void ExplainKnownError(Diagnostic& diagnostic, Stage stage) {
  absl::string_view advice = AdviceOnMissingHeader(diagnostic.message);
  if (advice.empty()) {
    advice = OtherAdvice(diagnostic, stage);
  } else {
    diagnostic.cause = Diagnostic::Cause::kMissingHeader;
  }
  if (advice.empty()) return;
  absl::StrAppend(&diagnostic.context, diagnostic.context.empty() ? "" : "\n", "  (", advice, ")");
}

bool IsClashWithHost(const Diagnostic& error) {
  static constexpr std::array kSigns = {"has already been declared",
                                        "has already been defined",
                                        "declaration is incompatible with",
                                        "invalid redeclaration of",
                                        "is incompatible with previous",
                                        "is incompatible with that of previous",
                                        "cannot overload functions distinguished by return type",
                                        "has \"C\" linkage",
                                        "is ambiguous",
                                        "more than one instance of",
                                        "is undefined in device code",
                                        "in a device function"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return absl::StrContains(error.message, sign); });
}

bool ToolBlamesItself(absl::string_view log) {
  const auto lines = absl::StrSplit(log, '\n');
  return std::any_of(lines.begin(), lines.end(), [](absl::string_view line) {
    // Indented lines quote the source.
    if (line.empty() || line[0] == ' ' || absl::StrContains(line, "#error")) return false;
    const std::string lower = absl::AsciiStrToLower(line);
    if (!absl::StrContains(lower, "fatal") && !absl::StrContains(lower, "catastrophic")) {
      return absl::StrContains(lower, ": internal error") ||
             absl::StartsWith(lower, "internal compiler error");
    }
    return std::ranges::any_of(
        std::array{"out of memory", "memory allocation failure", "internal error",
                   "internal compiler error", "could not be opened", "could not open output",
                   "too many open files"},
        [&](const char* sign) { return absl::StrContains(lower, sign); });
  });
}

}  // namespace cubinet
