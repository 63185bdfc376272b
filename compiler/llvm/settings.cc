#include "compiler/llvm/settings.h"

#include <map>

#include "absl/strings/str_split.h"

namespace cubinet {

CodeSettings::CodeSettings(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> values;
  for (const std::string& argument : arguments) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(argument, '=');
    values.insert(parts);
  }
  target = values.at("target");
  emit = values.at("emit");
  ptx_version = std::stoi(values.at("ptx"));
  optimization = std::stoi(values.at("opt"));
  fast_math = values.contains("fast-math");
  flush_to_zero = values.contains("ftz");
  approximate_division = values.contains("approximate-division");
  approximate_sqrt = values.contains("approximate-sqrt");
  no_fma = values.contains("no-fma");
  line_info = values.contains("line-info");
  debug = values.contains("debug");
}

}  // namespace cubinet
