#include "compiler/stages/diagnostics.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

using Severity = Diagnostic::Severity;

constexpr size_t kNotFound = absl::string_view::npos;
constexpr size_t kMaxTextBytes = size_t{16} << 10;
constexpr size_t kMaxTotalBytes = size_t{512} << 10;
// Half of what a gRPC message holds by default.
constexpr size_t kMaxLogBytes = size_t{2} << 20;
constexpr size_t kBytesPerDiagnostic = 64;

constexpr auto kSeverityWords = std::to_array<std::pair<absl::string_view, Severity>>({
    {"catastrophic error", Severity::kError},
    {"command-line error", Severity::kError},
    {"fatal error", Severity::kError},
    {"error", Severity::kError},
    {"fatal", Severity::kError},
    {"warning", Severity::kWarning},
    {"command-line warning", Severity::kWarning},
    {"remark", Severity::kNote},
    {"note", Severity::kNote},
    {"info", Severity::kNote},
});

// Takes "warning #177-D: text" or "error   : text".
std::optional<Diagnostic> ParseSeverityAndMessage(absl::string_view text) {
  for (const auto& [word, severity] : kSeverityWords) {
    if (!absl::StartsWithIgnoreCase(text, word)) continue;
    const size_t colon = text.find(':');
    if (colon == kNotFound) break;
    const auto number = absl::StripAsciiWhitespace(text.substr(word.size(), colon - word.size()));
    if (!number.empty() && number[0] != '#') break;
    const auto message = absl::StripAsciiWhitespace(text.substr(colon + 1));
    return Diagnostic{
        .severity = severity,
        .message = number.empty()
                       ? std::string(message)
                       : absl::StrCat(message, " [", absl::StripSuffix(number, "-D"), "]")};
  }
  return std::nullopt;
}

// Removes `before`, a number and `after` from the end of `text`.
bool TakeNumber(absl::string_view& text, absl::string_view before, absl::string_view after,
                uint32_t& number) {
  absl::string_view rest = text;
  const size_t at = absl::ConsumeSuffix(&rest, after) ? rest.rfind(before) : kNotFound;
  uint32_t value = 0;
  if (at == kNotFound || !absl::SimpleAtoi(rest.substr(at + before.size()), &value)) return false;
  text = rest.substr(0, at);
  number = value;
  return true;
}

// Takes "file(3)", "file:3", "file:3:7" and "ptxas file, line 3".
void SetLocation(absl::string_view place, absl::string_view input_name, Diagnostic& diagnostic) {
  if (TakeNumber(place, ", line ", "", diagnostic.line)) {
    place = absl::StripPrefix(place, "ptxas ");
  } else if (!TakeNumber(place, "(", ")", diagnostic.line)) {
    TakeNumber(place, ":", "", diagnostic.column);
    if (!TakeNumber(place, ":", "", diagnostic.line)) std::swap(diagnostic.line, diagnostic.column);
  }
  if (absl::StartsWith(place, "/proc/self/fd/")) place = input_name;
  if (place == "__nv_name_map") {
    diagnostic.line = 0;
    diagnostic.message = "in a kernel's name expression: " + diagnostic.message;
  } else if (place != "nvrtc") {
    if (place == "At end of source") place = input_name;
    diagnostic.file = NormalizePath(place);
  }
}

std::optional<Diagnostic> ParseHeadline(absl::string_view line, absl::string_view input_name) {
  if (line.empty() || line[0] == ' ') return std::nullopt;
  for (const absl::string_view tool : {"", "ptxas ", "nvdisasm ", "nvlink ", "fatbinary "}) {
    if (!absl::StartsWith(line, tool)) continue;
    if (auto diagnostic = ParseSeverityAndMessage(line.substr(tool.size()))) return diagnostic;
  }
  // A location is a path and two numbers.
  const absl::string_view head = line.substr(0, 2048);
  for (size_t at = head.find_first_of(":;"); at != kNotFound;
       at = head.find_first_of(":;", at + 1)) {
    if (!absl::StartsWith(line.substr(at + 1), " ")) continue;
    if (auto diagnostic = ParseSeverityAndMessage(line.substr(at + 2))) {
      SetLocation(line.substr(0, at), input_name, *diagnostic);
      return diagnostic;
    }
  }
  return std::nullopt;
}

bool IsRoutine(const Diagnostic& diagnostic) {
  const std::string& text = diagnostic.message;
  if (diagnostic.severity != Severity::kNote) return text == "Ptx assembly aborted due to errors";
  if (diagnostic.line != 0) return false;
  return text.empty() || absl::ascii_isdigit(text[0]) ||
         std::ranges::any_of(
             std::array{"Compiling entry", "Function properties", "Used ", "used ", "Compile time",
                        "Overriding ", "The warnings can be suppressed"},
             [&](const char* start) { return absl::StartsWith(text, start); });
}

// As with nvcc, the toolchain's own headers do not warn: a user could not mend them.
bool IsSystemWarning(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::kWarning &&
         absl::StartsWith(diagnostic.file, "/cubinet/");
}

bool IsSummary(absl::string_view line) {
  return absl::EqualsIgnoreCase(line, "Compilation terminated.") ||
         absl::StartsWith(line, "In file included from ") ||
         absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "from <command-line>") ||
         (line[0] != ' ' && absl::StrContains(line, " detected in th"));
}

void Shorten(std::string& text) {
  if (text.size() > kMaxTextBytes) text = text.substr(0, kMaxTextBytes) + " [...]";
  text = ToValidUtf8(text);
}

}  // namespace

std::vector<Diagnostic> ParseToolLog(absl::string_view log, absl::string_view input_name) {
  std::vector<Diagnostic> diagnostics;
  bool in_routine = false;
  bool in_system_warning = false;
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipWhitespace())) {
    if (std::optional<Diagnostic> diagnostic = ParseHeadline(line, input_name)) {
      if (diagnostic->severity != Severity::kNote) in_system_warning = IsSystemWarning(*diagnostic);
      in_routine = in_system_warning || IsRoutine(*diagnostic);
      if (!in_routine) diagnostics.push_back(*std::move(diagnostic));
    } else if (IsSummary(line) || (in_routine && line[0] == ' ')) {
      continue;
    } else if (diagnostics.empty() || in_routine) {
      diagnostics.push_back({.severity = Severity::kNote, .message = std::string(line)});
      in_routine = false;
    } else if (std::string& context = diagnostics.back().context; context.size() <= kMaxTextBytes) {
      absl::StrAppend(&context, context.empty() ? "" : "\n", line);
    }
  }
  for (Diagnostic& diagnostic : diagnostics) {
    Shorten(diagnostic.message);
    Shorten(diagnostic.context);
  }
  return diagnostics;
}

std::map<std::string, uint32_t> ParseSpills(absl::string_view log) {
  std::map<std::string, uint32_t> spills;
  absl::string_view symbol;
  for (absl::string_view line : absl::StrSplit(log, '\n')) {
    constexpr absl::string_view kStart = "Function properties for ";
    if (const size_t at = line.find(kStart); at != kNotFound)
      symbol = line.substr(at + kStart.size());
    line = line.substr(0, line.rfind(','));
    if (uint32_t bytes = 0; TakeNumber(line, "frame, ", " bytes spill stores", bytes)) {
      spills[std::string(symbol)] = bytes;
    }
  }
  return spills;
}

void BoundDiagnostics(std::vector<Diagnostic>& diagnostics) {
  std::vector<bool> keep(diagnostics.size());
  size_t total = 0;
  for (const bool errors : {true, false}) {
    for (size_t i = 0; i < diagnostics.size() && total < kMaxTotalBytes; ++i) {
      const Diagnostic& diagnostic = diagnostics[i];
      if ((diagnostic.severity == Severity::kError) != errors) continue;
      total += kBytesPerDiagnostic + diagnostic.file.size() + diagnostic.message.size() +
               diagnostic.context.size();
      keep[i] = true;
    }
  }
  std::vector<Diagnostic> kept;
  for (size_t i = 0; i < diagnostics.size(); ++i) {
    if (keep[i]) kept.push_back(std::move(diagnostics[i]));
  }
  if (const size_t dropped = diagnostics.size() - kept.size(); dropped != 0) {
    kept.push_back({.severity = Severity::kNote,
                    .message = absl::StrCat(dropped, " more diagnostics are not shown")});
  }
  diagnostics = std::move(kept);
}

void BoundToolLogs(std::vector<ToolLog>& logs) {
  size_t room = kMaxLogBytes;
  for (ToolLog& log : logs) {
    if (log.text.size() > room) log.text = log.text.substr(0, room) + "[...]\n";
    room -= std::min(room, log.text.size());
  }
}

}  // namespace cubinet
