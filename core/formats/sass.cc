#include "core/formats/sass.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cubinet {

std::map<std::string, std::vector<std::string>> ReadSass(absl::string_view text) {
  std::map<std::string, std::vector<std::string>> functions;
  std::vector<std::string>* current = nullptr;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, ".section\t") || absl::ConsumePrefix(&line, ".section ")) {
      line = absl::StripLeadingAsciiWhitespace(line);
      current = nullptr;
      if (absl::ConsumePrefix(&line, ".text."))
        current = &functions[std::string(line.substr(0, line.find(',')))];
      continue;
    }
    // An instruction's line starts with its address in a comment.
    const size_t end = line.find("*/");
    if (current != nullptr && absl::StartsWith(line, "/*") && end != absl::string_view::npos) {
      line.remove_prefix(end + 2);
      line = absl::StripAsciiWhitespace(line.substr(0, line.find(';')));
      if (!line.empty() && line[0] != '.' && OpcodeOf(line) != "NOP") current->emplace_back(line);
    }
  }
  return functions;
}

absl::string_view OpcodeOf(absl::string_view instruction) {
  for (const absl::string_view word :
       absl::StrSplit(instruction, absl::ByAnyChar(" \t;"), absl::SkipEmpty())) {
    if (word[0] != '@') return word;
  }
  return "";
}

bool SameButForNames(absl::string_view first, absl::string_view second) {
  // A name is written `(NAME), or 32@lo(NAME) for half its address, and is the last operand.
  const auto without_name = [](absl::string_view text) { return text.substr(0, text.find('(')); };
  return without_name(first) == without_name(second);
}

}  // namespace cubinet
