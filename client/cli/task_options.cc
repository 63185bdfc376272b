#include "client/cli/task_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

std::string MacroName(const std::string& macro) {
  return macro.substr(0, macro.find_first_of("=("));
}

}  // namespace

void TaskOptions::AddTargetOption(CommandLine& command, const std::string& help) {
  command.Option("-t,--target", "TARGETS", targets_, help);
}

void TaskOptions::AddInputOptions(CommandLine& command, const std::string& target_help) {
  AddTargetOption(command, target_help);
  command.Option("-x", "FORMAT", format_, "What the input is, if its extension does not say");
}

void TaskOptions::AddRuleOption(CommandLine& command) {
  command.Option("--expect", "RULE", rule_texts_,
                 "Fail unless, e.g., 'registers <= 128', 'spills == 0' or 'sass:STG*.128 >= 1'");
}

void TaskOptions::AddFlag(CommandLine& command, const OptionRow& row) {
  const std::string names = absl::StrCat(row.flag, row.aliases.empty() ? "" : ",", row.aliases);
  const auto add = [&]<typename Value>(Value Options::* member) {
    Value& value = task.options.*member;
    if constexpr (std::is_same_v<Value, bool> || std::is_same_v<Value, std::optional<bool>>) {
      command.Flag(names, value, std::string(row.help));
    } else {
      command.Option(names, std::string(row.value_name), value, std::string(row.help));
    }
  };
  std::visit(add, row.member);
}

void TaskOptions::AddGroup(CommandLine& command, OptionGroup group) {
  for (const OptionRow& row : OptionTable()) {
    const bool is_of_use = !task.link || row.AppliesTo(Format::kLtoIr);
    if (row.group == group && is_of_use) AddFlag(command, row);
  }
}

void TaskOptions::AddHostOption(CommandLine& command) { AddFlag(command, RowOf(&Options::host)); }

void TaskOptions::AddMacroOptions(CommandLine& command) {
  Options& options = task.options;
  const auto add = [&](OptionMember member, const std::function<void(const std::string&)>& take) {
    const OptionRow& row = RowOf(member);
    command.OrderedOption(std::string(row.flag), std::string(row.value_name), take,
                          std::string(row.help));
  };
  // A request applies all -U after all -D, but here the later one wins.
  add(&Options::defines, [&options](const std::string& macro) {
    std::erase(options.undefines, MacroName(macro));
    options.defines.push_back(macro);
  });
  add(&Options::undefines, [&options](const std::string& name) {
    std::erase_if(options.defines,
                  [&](const std::string& macro) { return MacroName(macro) == name; });
    options.undefines.push_back(name);
  });
}

void TaskOptions::AddCudaOptions(CommandLine& command) {
  command.Section("CUDA C++");
  command.Option("-I", "DIR", task.include_dirs, "Look for headers here");
  AddMacroOptions(command);
  command.Option("--name", "EXPRESSION", task.names,
                 "Instantiate a kernel, e.g. 'scale<float, 8>'");
  // It is a number, which may have "c++" before it.
  const OptionRow& standard = RowOf(&Options::standard);
  command.Option(std::string(standard.flag), std::string(standard.value_name), standard_,
                 std::string(standard.help));
  AddGroup(command, OptionGroup::kCuda);
}

void TaskOptions::AddCodeOptions(CommandLine& command) {
  command.Section("Code");
  AddGroup(command, OptionGroup::kCode);
  command.Section("MLIR");
  AddGroup(command, OptionGroup::kMlir);
}

absl::Status TaskOptions::Resolve() {
  task.targets = absl::StrJoin(targets_, ",");
  if (!targets_.empty()) CUBINET_RETURN_IF_ERROR(TargetList::Parse(task.targets).status());
  if (!task.options.host.empty()) CUBINET_RETURN_IF_ERROR(ParseHost(task.options.host).status());
  if (!format_.empty()) {
    CUBINET_ASSIGN_OR_RETURN(task.format, ParseFormat(format_));
  }
  const std::string standard = absl::AsciiStrToLower(standard_);
  if (!absl::SimpleAtoi(absl::StripPrefix(standard, "c++"), &task.options.standard)) {
    return Rejected("--std ", standard_, " is not c++11, c++14, c++17 or c++20");
  }
  for (const std::string& text : rule_texts_) {
    CUBINET_ASSIGN_OR_RETURN(Rule rule, Rule::Parse(text));
    rules.push_back(std::move(rule));
  }
  return absl::OkStatus();
}

}  // namespace cubinet
