#include "compiler/job/code_settings.h"

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cubinet {
namespace {

struct Switch {
  const char* argument;
  bool CodeSettings::* member;
};

constexpr auto kSwitches = std::to_array<Switch>({
    {"fast-math", &CodeSettings::fast_math},
    {"ftz", &CodeSettings::flush_to_zero},
    {"approximate-division", &CodeSettings::approximate_division},
    {"approximate-sqrt", &CodeSettings::approximate_sqrt},
    {"fma", &CodeSettings::fma},
    {"no-fma", &CodeSettings::no_fma},
    {"line-info", &CodeSettings::line_info},
    {"debug", &CodeSettings::debug},
    {"merge-branch-smem", &CodeSettings::merge_branch_smem},
    {"bare-pointers", &CodeSettings::bare_pointers},
    {"trace", &CodeSettings::trace},
});

}  // namespace

CodeSettings CodeSettings::FromArguments(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> values = {{"ptx", "0"}, {"opt", "3"}};
  for (const std::string& argument : arguments) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(argument, '=');
    values[parts.first] = parts.second;
  }
  CodeSettings settings{.target = Target::Parse(values["target"]).value_or(Target()),
                        .ptx_version = std::stoi(values["ptx"]),
                        .emit = ParseFormat(values["emit"]).value_or(Format::kUnspecified),
                        .optimization = std::stoi(values["opt"])};
  for (const Switch& each : kSwitches) settings.*each.member = values.contains(each.argument);
  return settings;
}

std::vector<std::string> CodeSettings::ToArguments() const {
  std::vector<std::string> arguments = {
      absl::StrCat("target=", target.Name()), absl::StrCat("ptx=", ptx_version),
      absl::StrCat("emit=", FormatName(emit)), absl::StrCat("opt=", optimization)};
  for (const Switch& each : kSwitches) {
    if (this->*each.member) arguments.emplace_back(each.argument);
  }
  return arguments;
}

}  // namespace cubinet
