#include "client/launcher/dry_run.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

bool Has(const CommandWords& words, absl::string_view word) {
  return std::ranges::count(words, word) != 0;
}

// The size of NAME in NAME=VALUE, or 0.
size_t AssignedNameSize(absl::string_view line) {
  const auto* end =
      std::ranges::find_if(line, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  return end != line.end() && *end == '=' ? end - line.begin() : 0;
}

class Parser {
 public:
  explicit Parser(DryRun& run)
      : run_(run), redirection_(" > " + run.variables.at("TMPDIR") + "/") {}

  void Add(absl::string_view line) {
    // With --threads, nvcc collects each step's messages in files, and prints them later.
    if (absl::EndsWith(line, "_stderr") && absl::StrContains(line, redirection_)) {
      line = line.substr(0, line.rfind(redirection_));
      run_.has_threads = true;
    }
    if (!absl::ConsumePrefix(&line, "#$ ")) {
      absl::StrAppend(&run_.messages, line, "\n");
    } else if (const size_t size = AssignedNameSize(line)) {
      run_.variables[std::string(line.substr(0, size))] = std::string(line.substr(size + 1));
    } else if (absl::ConsumePrefix(&line, "-- Filter Dependencies -- > ")) {
      if (!run_.depfile.empty()) problem_ = CannotServe("several sources have a depfile each");
      run_.depfile = std::string(line);
      run_.commands_before_depfile = run_.commands.size();
    } else if (absl::StrContains(line, "-print-prog-name=ar")) {
      run_.no_compile = "a link";
    } else if (!absl::StartsWith(line, "rm ")) {
      problem_.Update(AddCommand(line));
    }
  }

  absl::Status Finish() {
    if (!run_.no_compile.empty()) return absl::OkStatus();
    const bool only_preprocesses = std::ranges::all_of(
        run_.commands,
        [](const NvccCommand& command) { return command.kind == NvccCommand::kPreprocess; });
    // A step that was not understood may be all that compiles.
    if (only_preprocesses && (problem_.ok() || has_printed_dependencies_)) {
      run_.no_compile = run_.commands.empty() ? "no compile" : "preprocessing alone";
      return absl::OkStatus();
    }
    return problem_;
  }

 private:
  absl::Status AddCommand(absl::string_view line) {
    has_printed_dependencies_ =
        has_printed_dependencies_ || absl::StartsWith(line, "-- Filter Dependencies");
    // The shell here lacks nvcc's variables, of which its commands name only this one.
    const bool is_cicc = absl::ConsumePrefix(&line, "\"$CICC_PATH/cicc\"");
    CUBINET_ASSIGN_OR_RETURN(CommandWords words, SplitAsShell(std::string(line)));
    if (is_cicc) words.insert(words.begin(), run_.variables["CICC_PATH"] + "/cicc");
    if (words.empty()) return absl::OkStatus();

    const std::string program = BaseName(words[0]);
    const ToolRow* row = FindToolRow(program);
    if (row != nullptr && !row->is_host) {
      run_.commands.push_back({NvccCommand::kDevice, std::move(words)});
    } else if (program == "nvlink" || program == "ar" || Has(words, "-lcudadevrt") ||
               Has(words, "-Wl,--start-group")) {
      run_.no_compile = "a link";
    } else if (Has(words, "-x") && (Has(words, "-E") || Has(words, "-c"))) {
      const auto kind = Has(words, "-E") ? NvccCommand::kPreprocess : NvccCommand::kCompile;
      run_.commands.push_back({kind, std::move(words)});
    } else {
      return CannotServe("nvcc would run an unknown step",
                         program == "--" ? std::string(line) : program);
    }
    return absl::OkStatus();
  }

  DryRun& run_;
  const std::string redirection_;
  absl::Status problem_;
  bool has_printed_dependencies_ = false;
};

}  // namespace

absl::StatusOr<DryRun> DryRun::Of(const std::string& nvcc, const CommandWords& words,
                                  const std::string& scratch) {
  if (scratch.empty()) return CannotServe("no temporary folder can be made");
  Variables variables = OwnVariables();
  variables["TMPDIR"] = scratch;
  CommandWords command = {nvcc, "--dryrun"};
  command.insert(command.end(), words.begin(), words.end());
  CUBINET_ASSIGN_OR_RETURN(const Printed printed, RunProgram(std::move(command), variables));
  if (printed.status != 0) return DryRun{.no_compile = "nvcc refuses the command line"};
  return Parse(printed.err, std::move(variables));
}

absl::StatusOr<DryRun> DryRun::Parse(absl::string_view printed, Variables variables) {
  DryRun run{.variables = std::move(variables)};
  Parser parser(run);
  for (const absl::string_view line : absl::StrSplit(printed, '\n', absl::SkipEmpty()))
    parser.Add(line);
  CUBINET_RETURN_IF_ERROR(parser.Finish());
  return run;
}

}  // namespace cubinet
