#pragma once

#include <string>
#include <vector>

#include "client/guard/rule.h"
#include "core/command_line/command_line.h"
#include "core/request/option_table.h"
#include "cubinet/client.h"

namespace cubinet {

// The options that say how to compile a source, for every command that takes one.
class TaskOptions {
 public:
  // `help` says what -t is for in this command.
  void AddTargetOption(CommandLine& command, const std::string& help);
  // -t and -x.
  void AddInputOptions(CommandLine& command, const std::string& target_help);
  void AddRuleOption(CommandLine& command);
  void AddHostOption(CommandLine& command);
  // With --host.
  void AddCudaOptions(CommandLine& command);
  void AddCodeOptions(CommandLine& command);
  // The flags of that group in the table of options. A link gets only those that apply to it.
  void AddGroup(CommandLine& command, OptionGroup group);

  // Fills in `task` and `rules`. An error is wrong usage.
  absl::Status Resolve();

  Task task;
  std::vector<Rule> rules;

 private:
  void AddFlag(CommandLine& command, const OptionRow& row);
  void AddMacroOptions(CommandLine& command);

  std::vector<std::string> targets_;
  std::vector<std::string> rule_texts_;
  std::string format_;
  std::string standard_ = "17";
};

}  // namespace cubinet
