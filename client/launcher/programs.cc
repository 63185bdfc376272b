#include "client/launcher/programs.h"

#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {

absl::Status CannotServe(absl::string_view kind, absl::string_view details) {
  return absl::UnimplementedError(absl::StrCat(kind, details.empty() ? "" : ": ", details));
}

Variables VariablesOf(const std::vector<std::string>& entries) {
  Variables variables;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals != std::string::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

Variables OwnVariables() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return VariablesOf(entries);
}

absl::StatusOr<CommandWords> SplitAsShell(const std::string& line) {
  wordexp_t expanded{};
  if (wordexp(line.c_str(), &expanded, WRDE_NOCMD) != 0)
    return CannotServe("a step needs a shell", line);
  CommandWords words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

CommandWords SplitOptions(absl::string_view text, absl::string_view quotes) {
  CommandWords words(1);
  char open_quote = 0;
  bool is_escaped = false;
  for (const char c : text) {
    const bool is_plain = std::exchange(is_escaped, false);
    if (!is_plain && c == '\\') {
      is_escaped = true;
    } else if (!is_plain && (open_quote == 0 ? absl::StrContains(quotes, c) : c == open_quote)) {
      open_quote = open_quote == 0 ? c : '\0';
    } else if (is_plain || open_quote != 0 || !absl::ascii_isspace(c)) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::string ValueOf(const CommandWords& words, absl::string_view option) {
  const auto found = std::find(words.rbegin(), words.rend(), option);
  return found == words.rend() || found == words.rbegin() ? "" : *std::prev(found);
}

absl::StatusOr<std::string> FindProgram(const std::string& name, const Variables& variables,
                                        std::vector<std::string>* tried) {
  const bool is_searched = !absl::StrContains(name, '/') && variables.contains("PATH");
  const std::string folders = is_searched ? variables.at("PATH") : "";
  for (const absl::string_view folder : absl::StrSplit(folders, ':')) {
    std::string path = JoinPath(folder, name);
    if (tried != nullptr) tried->push_back(path);
    if (IsFile(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return CannotServe("a program was not found", name);
}

absl::StatusOr<Printed> RunProgram(CommandWords words, const Variables& variables) {
  CUBINET_ASSIGN_OR_RETURN(words[0], FindProgram(words[0], variables));
  CUBINET_ASSIGN_OR_RETURN(const Fd out, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(const Fd err, CreateMemoryFile());
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  const absl::StatusOr<pid_t> pid = Spawn({.arguments = std::move(words),
                                           .environment = std::move(environment),
                                           .descriptors = {-1, out.get(), err.get()},
                                           .stays_here = true});
  if (!pid.ok()) return CannotServe("a program did not start", pid.status().message());
  Printed printed{.status = WaitForExit(*pid)};
  CUBINET_ASSIGN_OR_RETURN(printed.out, ReadFromStart(out.get()));
  CUBINET_ASSIGN_OR_RETURN(printed.err, ReadFromStart(err.get()));
  return printed;
}

TemporaryFolder::TemporaryFolder() {
  path_ = JoinPath(RealPath(Variable("TMPDIR")).value_or("/tmp"), "cubinet-XXXXXX");
  exists_ = mkdtemp(path_.data()) != nullptr;
  if (!exists_) path_.clear();
}

TemporaryFolder::~TemporaryFolder() { Remove(); }

void TemporaryFolder::Remove() {
  if (std::exchange(exists_, false)) RemoveTree(path_);
}

bool TemporaryFolder::MakeAnew() {
  Remove();
  exists_ = mkdir(path_.c_str(), 0700) == 0;
  return exists_;
}

}  // namespace cubinet
