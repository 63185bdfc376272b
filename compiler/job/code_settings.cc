#include "compiler/job/code_settings.h"

#include <map>

#include "absl/strings/str_split.h"

namespace cubinet {

CodeSettings::CodeSettings(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> values = {{"ptx", "0"}, {"opt", "3"}};
  for (const std::string& argument : arguments) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(argument, '=');
    values[parts.first] = parts.second;
  }
  target = Target::Parse(values["target"]).value_or(Target());
  emit = values["emit"];
  ptx_version = std::stoi(values.at("ptx"));
  optimization = std::stoi(values.at("opt"));
  fast_math = values.contains("fast-math");
  flush_to_zero = values.contains("ftz");
  approximate_division = values.contains("approximate-division");
  approximate_sqrt = values.contains("approximate-sqrt");
  fma = values.contains("fma");
  no_fma = values.contains("no-fma");
  line_info = values.contains("line-info");
  debug = values.contains("debug");
  merge_branch_smem = values.contains("merge-branch-smem");
  bare_pointers = values.contains("bare-pointers");
  trace = values.contains("trace");
}

}  // namespace cubinet
