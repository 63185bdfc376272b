#include "client/launcher/host_compiler.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// With these, the object names its own path, or the compiler reads or loads files of its own
// choice.
constexpr std::array kLocalOptions = {"-fprofile-",
                                      "-ftest-coverage",
                                      "-fauto-profile",
                                      "-fbranch-probabilities",
                                      "-fcondition-coverage",
                                      "-fplugin",
                                      "@",
                                      "-gsplit-dwarf",
                                      "-fmodules",
                                      "-fpch-preprocess",
                                      "-fcompare-debug"};

constexpr std::array kSearchOptions = {"-I",       "-isystem",  "-iquote",     "-idirafter",
                                       "-iprefix", "-isysroot", "-imultiarch", "-imultilib"};

// Given a response file, the driver would pass its options on in one of its own, and delete that.
CommandWords WithoutResponseFiles(CommandWords words) {
  constexpr int kMaxFiles = 256;
  int files = 0;
  for (auto word = words.begin(); word != words.end() && files < kMaxFiles;) {
    if (!absl::StartsWith(*word, "@") || !IsFile(word->substr(1))) {
      ++word;
      continue;
    }
    ++files;
    const CommandWords inner = SplitOptions(ReadFile(word->substr(1)).value_or(*word), "\"'");
    word = words.insert(words.erase(word), inner.begin(), inner.end());
  }
  return words;
}

absl::Status CheckPrograms(const std::vector<CommandWords>& programs, const std::string& driver) {
  const std::string first = programs.empty() ? "" : BaseName(programs[0][0]);
  if (first != "cc1plus" && first != "cc1")
    return CannotServe("the host compiler is not GCC", driver);
  for (const std::string& word : programs[0]) {
    const auto starts = [&](const char* option) { return absl::StartsWith(word, option); };
    if (std::ranges::any_of(kLocalOptions, starts))
      return CannotServe("the host compiler has an option that ties it to this machine", word);
  }
  const bool assembles = programs.size() == 2 && absl::EndsWith(programs[1][0], "as");
  if (programs.size() == 1 || assembles) return absl::OkStatus();
  return CannotServe("the host compiler would run another program", programs.back()[0]);
}

}  // namespace

absl::StatusOr<std::vector<CommandWords>> ProgramsOfDriver(CommandWords command,
                                                           const Variables& variables,
                                                           const std::string& assembly) {
  const std::string driver = command[0];
  command = WithoutResponseFiles(std::move(command));
  command.emplace_back("-###");
  CUBINET_ASSIGN_OR_RETURN(const Printed printed, RunProgram(std::move(command), variables));
  if (printed.status != 0 || !printed.out.empty() || absl::StrContains(printed.err, ": warning: "))
    return CannotServe("the host compiler's driver fails or warns", driver);
  std::vector<CommandWords> programs;
  for (absl::string_view line : absl::StrSplit(printed.err, '\n')) {
    if (!absl::ConsumePrefix(&line, " ")) continue;
    absl::ConsumeSuffix(&line, " |");
    CommandWords words = SplitAsShell(std::string(line)).value_or(CommandWords());
    programs.push_back(words.empty() ? CommandWords{std::string(line)} : std::move(words));
  }
  CUBINET_RETURN_IF_ERROR(CheckPrograms(programs, driver));
  if (programs.size() == 1) return programs;

  const std::string between = ValueOf(programs[0], "-o");
  std::ranges::replace(programs[0], between, assembly);
  // With -pipe the assembler is given no file.
  std::erase(programs[1], between);
  programs[1].push_back(assembly);
  return programs;
}

absl::StatusOr<DriverSurroundings> SurroundingsOfDriver(const std::string& program,
                                                        const Variables& variables) {
  const std::string wrapper = absl::StrCat("/proc/", getpid(), "/exe,", kTellSurroundings);
  CUBINET_ASSIGN_OR_RETURN(
      const Printed printed,
      RunProgram({program, "-E", "-x", "c++", "/dev/null", "-wrapper", wrapper}, variables));
  const std::vector<std::string> fields = absl::StrSplit(printed.out, '\0');
  if (printed.status != 0 || fields.size() < 4 || fields[0] != kTellSurroundings)
    return CannotServe("the host compiler is not GCC", program);
  if (fields[2] != RealPath(".").value_or(""))
    return CannotServe("the host compiler runs in another folder", program);
  return DriverSurroundings{fields[1], VariablesOf({fields.begin() + 3, fields.end()})};
}

void TellSurroundings() {
  std::string told;
  const auto add = [&](const std::string& field) { told.append(field).push_back('\0'); };
  add(kTellSurroundings);
  add(RealPath(absl::StrCat("/proc/", getppid(), "/exe")).value_or(""));
  add(RealPath(".").value_or(""));
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  WriteAll(STDOUT_FILENO, told).IgnoreError();
}

std::vector<std::string> SearchedFolders(const CommandWords& compiler, const Variables& variables) {
  CommandWords command = {compiler[0], "-E", "-quiet", "-v", "/dev/null", "-o", "/dev/null"};
  for (size_t i = 1; i + 1 < compiler.size(); ++i) {
    if (std::ranges::count(kSearchOptions, compiler[i]) != 0)
      command.insert(command.end(), {compiler[i], compiler[i + 1]});
    if (absl::StartsWith(compiler[i], "-nostdinc")) command.push_back(compiler[i]);
  }
  Variables in_english = variables;
  in_english["LC_ALL"] = "C";
  in_english.erase("DEPENDENCIES_OUTPUT");
  in_english.erase("SUNPRO_DEPENDENCIES");
  const std::string said = RunProgram(std::move(command), in_english).value_or(Printed()).err;

  std::vector<std::string> folders;
  // These are not searched, but GCC must see them to find that out.
  std::vector<std::string> duplicates;
  bool is_in_list = false;
  for (absl::string_view line : absl::StrSplit(said, '\n')) {
    is_in_list = is_in_list || absl::EndsWith(line, "search starts here:");
    if (is_in_list && absl::ConsumePrefix(&line, " ")) folders.emplace_back(line);
    if (absl::ConsumePrefix(&line, "ignoring duplicate directory \""))
      duplicates.emplace_back(absl::StripSuffix(line, "\""));
  }
  folders.insert(folders.end(), duplicates.begin(), duplicates.end());
  return folders;
}

}  // namespace cubinet
