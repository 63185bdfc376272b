#pragma once

// Runs this machine's programs as nvcc would.

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

using CommandWords = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

// The service cannot do this, but the local tools can. `kind` names the sort of reason.
absl::Status CannotServe(absl::string_view kind, absl::string_view details = "");

Variables OwnVariables();
// From entries of the form NAME=VALUE.
Variables VariablesOf(const std::vector<std::string>& entries);

// The words that a shell would make of `line`. An error if it is more than one simple command.
absl::StatusOr<CommandWords> SplitAsShell(const std::string& line);

// The words of an options file. White space parts them, unless it is escaped or lies between two of
// the same of `quotes`.
CommandWords SplitOptions(absl::string_view text, absl::string_view quotes);

// The word after the last `option`; empty if there is none.
std::string ValueOf(const CommandWords& words, absl::string_view option);

// Where `name` is, by the PATH of `variables`. `tried` gets each path that decided that.
absl::StatusOr<std::string> FindProgram(const std::string& name, const Variables& variables,
                                        std::vector<std::string>* tried = nullptr);

struct Printed {
  int status = 0;
  std::string out;
  std::string err;
};

// In this working directory, with no input.
absl::StatusOr<Printed> RunProgram(CommandWords words, const Variables& variables);

// A private folder below TMPDIR, which goes when this does.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  // Empty if it could not be made.
  const std::string& path() const { return path_; }
  void Remove();
  // Empty, and under the same path. False if somebody else has taken that.
  bool MakeAnew();

 private:
  std::string path_;
  bool exists_ = false;
};

}  // namespace cubinet
