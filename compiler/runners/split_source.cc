#include "compiler/runners/split_source.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/job/virtual_paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/cpp_source.h"

namespace cubinet {
namespace {

constexpr const char* kStartFileName = "cubinet-start-of-source";
// In a check, what each macro is defined as, and the word after the headers.
constexpr const char* kTripwire = "cubinet_tripwire";
constexpr const char* kEndOfHeaders = "cubinet_end_of_headers";

// These macros describe the main file, or tell it from an included one.
bool AsksAboutMainFile(absl::string_view text) {
  for (size_t at = text.find("__"); at != absl::string_view::npos; at = text.find("__", at + 1)) {
    const absl::string_view word = text.substr(at);
    if (absl::StartsWith(word, "__INCLUDE_LEVEL__") || absl::StartsWith(word, "__BASE_FILE__") ||
        absl::StartsWith(word, "__TIMESTAMP__"))
      return true;
  }
  return false;
}

// A line marker and a #line spell it just as it is, and GCC takes it for no option.
bool IsPlainPath(const std::string& path) {
  const auto is_plain = [](char c) {
    return absl::ascii_isprint(c) && !absl::StrContains("\"\\?", c);
  };
  return std::ranges::all_of(path, is_plain) && !absl::StrContains("-@", path[0]);
}

std::set<absl::string_view> WordsOf(absl::string_view text) {
  std::set<absl::string_view> words;
  for (const char* at = text.begin(); at != text.end();) {
    const char* start = std::find_if(at, text.end(), IsIdentifierCharacter);
    at = std::find_if_not(start, text.end(), IsIdentifierCharacter);
    words.emplace(start, at - start);
  }
  return words;
}

// "A" for -DA, -DA=1 and -DA(x)=x. Empty for any other argument.
std::string MacroOf(absl::string_view argument) {
  if (!absl::ConsumePrefix(&argument, "-D")) return "";
  return std::string(argument.substr(0, argument.find_first_of("=(")));
}

}  // namespace

SplitSource::SplitSource(const Job& job)
    : job_(job), path_(job.inputs[0].path), folder_(path_.substr(0, path_.rfind('/') + 1)) {}

std::optional<SplitSource> SplitSource::Of(const Job& job) {
  SplitSource split(job);
  const std::string& text = *job.inputs[0].content;
  // With stray carriage returns, GCC would count other lines than we do.
  if (!IsPlainPath(split.path_) || CleanText("", text).value_or("") != text ||
      absl::StrContains(text, '\r') || AsksAboutMainFile(text) ||
      std::ranges::any_of(job.arguments, AsksAboutMainFile))
    return std::nullopt;

  const std::string directives = IncludePrefix(text);
  size_t end = 0;
  for (auto lines = std::ranges::count(directives, '\n'); lines > 0; --lines) {
    end = text.find('\n', end);
    if (end == std::string::npos) return std::nullopt;
    ++end;
  }
  split.start_ = text.substr(0, end);
  split.rest_ = text.substr(end);
  const std::string code = StripComments(split.rest_);
  // The cut may have fallen inside a comment or a continued line.
  if (directives + code != StripComments(text)) return std::nullopt;

  // Its headers would be read after the pause, and these pragmas mean nothing in a main file.
  const Includes includes = ScanIncludes(code);
  const std::set<absl::string_view> words = WordsOf(code);
  if (!includes.headers.empty() || includes.computed || words.contains("__has_include") ||
      words.contains("once") || words.contains("system_header"))
    return std::nullopt;
  split.FindMovable(words);
  return split;
}

void SplitSource::FindMovable(const std::set<absl::string_view>& words_of_rest) {
  std::map<absl::string_view, int> arguments_with_word;
  for (const absl::string_view argument : job_.arguments) {
    // Without the letter of -D or -U.
    for (const absl::string_view word : WordsOf(absl::ClippedSubstr(argument, 2)))
      ++arguments_with_word[word];
  }
  for (const std::string& argument : job_.arguments) {
    const std::string macro = MacroOf(argument);
    // In a file, these could join the next line to the definition.
    const bool is_one_line = argument.find_first_of("\\?") == std::string::npos &&
                             !absl::StrContains(argument, "/*") &&
                             !absl::StrContains(argument, "R\"");
    if (!macro.empty() && macro[0] != '_' && is_one_line && words_of_rest.contains(macro) &&
        arguments_with_word[macro] == 1)
      movable_.insert(macro);
  }
}

absl::StatusOr<bool> SplitSource::HeadersCouldTell(const std::vector<std::string>& paths,
                                                   const JobContext& context) const {
  const std::set<std::string> read(paths.begin(), paths.end());
  for (const File& header : job_.headers) {
    if (!read.contains(header.path)) continue;
    CUBINET_ASSIGN_OR_RETURN(const auto content, ContentOf(header, context));
    if (AsksAboutMainFile(*content)) return true;
  }
  return false;
}

Job SplitSource::StartJob(const std::set<std::string>& moved) const {
  Job start = job_;
  std::erase_if(start.arguments,
                [&](const std::string& argument) { return moved.contains(MacroOf(argument)); });
  start.inputs = {File::FromContent(folder_ + kStartFileName,
                                    absl::StrCat(start_, "#include \"", kRestFileName, "\"\n"))};
  return start;
}

Job SplitSource::CheckJob(const std::set<std::string>& moved) const {
  Job check = StartJob(moved);
  // GCC then writes a #define or an #undef for each macro that it expands or tests, at the latest
  // when the next line of code starts. The last lines show which macros were left as they were.
  check.arguments.emplace_back("-dU");
  std::string text = absl::StrCat(start_, ";\n;\n", kEndOfHeaders, "\n");
  for (const std::string& macro : moved) {
    check.arguments.push_back(absl::StrCat("-D", macro, "=", kTripwire, "_", macro));
    absl::StrAppend(&text, "{", macro, "}\n");
  }
  text += ";\n";
  check.inputs = {File::FromContent(folder_ + kStartFileName, std::move(text))};
  return check;
}

std::set<std::string> SplitSource::MacrosTouched(const std::set<std::string>& moved,
                                                 const JobResult& check) {
  const absl::string_view text = check.output;
  const size_t end = text.rfind(kEndOfHeaders);
  if (!check.accepted || !check.log.empty() || end == absl::string_view::npos) return moved;
  std::set<std::string> touched;
  for (absl::string_view line : absl::StrSplit(text.substr(0, end), '\n')) {
    if (!absl::ConsumePrefix(&line, "#define ") && !absl::ConsumePrefix(&line, "#undef ")) continue;
    const std::string macro(line.substr(0, line.find_first_of(" (")));
    if (moved.contains(macro)) touched.insert(macro);
  }
  for (const std::string& macro : moved) {
    // Its #define there also shows that this GCC reports what it expands.
    const bool is_intact =
        absl::StrContains(text.substr(end), absl::StrCat("{", kTripwire, "_", macro, "}")) &&
        absl::StrContains(text.substr(end), absl::StrCat("#define ", macro, " "));
    if (!is_intact) touched.insert(macro);
  }
  return touched;
}

std::string SplitSource::Rest(const std::set<std::string>& moved) const {
  std::string text;
  for (const absl::string_view argument : job_.arguments) {
    if (!moved.contains(MacroOf(argument))) continue;
    const size_t equals = argument.find('=');
    const absl::string_view value =
        equals == absl::string_view::npos ? "1" : argument.substr(equals + 1);
    absl::StrAppend(&text, "#define ", argument.substr(0, equals).substr(2), " ", value, "\n");
  }
  const auto first_line = std::ranges::count(start_, '\n') + 1;
  return absl::StrCat(text, "#line ", first_line, " \"", path_, "\"\n", rest_);
}

bool SplitSource::Join(JobResult& result) const {
  const std::string start_path = folder_ + kStartFileName;
  if (std::ranges::count(result.headers_absent, path_) != 0) return false;
  std::erase(result.headers_read, start_path);

  // The markers that enter and leave the rest go. The one of its #line stays.
  const absl::string_view text = result.output;
  const std::string entry = absl::StrCat("# 1 \"", folder_, kRestFileName, "\" 1\n");
  const size_t enters = text.find(entry);
  const size_t leaves = text.rfind("\n# ") + 1;
  if (enters == absl::string_view::npos || leaves <= enters) return false;
  const size_t rest = enters + entry.size();
  std::string joined = absl::StrReplaceAll(
      text.substr(0, enters),
      {{absl::StrCat("\"", start_path, "\""), absl::StrCat("\"", path_, "\"")}});
  absl::StrAppend(&joined, text.substr(rest, leaves - rest));
  result.output = std::move(joined);
  return true;
}

}  // namespace cubinet
