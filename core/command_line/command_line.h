#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace cubinet {

enum ExitStatus : uint8_t { kExitDone = 0, kExitRejected = 1, kExitUsage = 2, kExitFault = 3 };

// A program or subcommand and its arguments. Keeps CLI11, which is slow to compile, in one file.
// `names` reads "-o,--output", or "FILE" for a positional argument, which is then required.
// The variables must outlive Run().
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& summary);

  CommandLine Subcommand(const std::string& name, const std::string& summary);
  // The help lists the subcommands that were added since the last call under this heading.
  void GroupSubcommands(const std::string& heading);

  // `--name`, `--name=true` or `--name=false`.
  void Flag(const std::string& names, bool& value, const std::string& help);
  void Flag(const std::string& names, std::optional<bool>& value, const std::string& help);

  // `kind` is the value's placeholder in the help.
  void Option(const std::string& names, const std::string& kind, std::string& value,
              const std::string& help);
  void Option(const std::string& names, const std::string& kind, uint32_t& value,
              const std::string& help);
  // May be repeated. A positional list that may be empty reads "[FILE]".
  void Option(const std::string& names, const std::string& kind, std::vector<std::string>& values,
              const std::string& help);
  // May be repeated, and takes lists with commas.
  void Option(const std::string& names, const std::string& kind, std::vector<uint32_t>& values,
              const std::string& help);
  // May be repeated. `take` gets each value, in their order among all options of this kind.
  void OrderedOption(const std::string& names, const std::string& kind,
                     const std::function<void(const std::string&)>& take, const std::string& help);
  // Refuses an empty value, as an unset shell variable gives.
  void NonEmptyOption(const std::string& names, const std::string& kind, std::string& value,
                      const std::string& help);
  // Takes a unit: 512MiB, 8GiB.
  void SizeOption(const std::string& names, uint64_t& bytes, const std::string& help);
  // Names a TOML file whose keys are the long options.
  void ConfigOption(const std::string& names, const std::string& help);

  // The options added from now on are listed under this heading.
  void Section(const std::string& heading);
  void Examples(const std::string& text);
  void Action(std::function<int()> action);

  // Parses, runs the chosen command's action and returns the exit status.
  int Run(int argc, char** argv);

 private:
  struct Program;
  CommandLine(std::shared_ptr<Program> program, CLI::App* app);

  std::shared_ptr<Program> program_;
  CLI::App* app_;
};

}  // namespace cubinet
