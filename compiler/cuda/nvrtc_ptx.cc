#include "compiler/cuda/nvrtc_ptx.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/formats/kernel_name.h"

namespace cubinet {
namespace {

// The name of the variable that a line defines outside all functions; else empty.
absl::string_view VariableOf(absl::string_view line) {
  line = absl::StripPrefix(absl::StripPrefix(line, ".visible "), ".weak ");
  if (!absl::StartsWith(line, ".global ") && !absl::StartsWith(line, ".const ")) return "";
  line = line.substr(0, line.find_first_of("[=;"));
  line = absl::StripSuffix(line, " ");
  return line.substr(line.rfind(' ') + 1);
}

}  // namespace

void RemoveVariables(const std::vector<std::string>& symbols, std::string& ptx) {
  if (symbols.empty()) return;
  const std::set<absl::string_view> unwanted(symbols.begin(), symbols.end());
  std::string kept;
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(ptx, "\n"), '\n')) {
    if (!unwanted.contains(VariableOf(line))) absl::StrAppend(&kept, line, "\n");
  }
  ptx = std::move(kept);
}

std::optional<std::string> MakeLikeNvccs(std::string& ptx) {
  // Each compiler has its own way to make such a name unique.
  if (absl::StrContains(ptx, "_GLOBAL__N_") || absl::StrContains(ptx, "_INTERNAL_"))
    return "it has symbols that are private to the file";

  // NVRTC gives storage to every constant. The allow-list admits no variable of the user's.
  std::map<absl::string_view, int> mentions;
  for (const absl::string_view line : absl::StrSplit(ptx, '\n')) {
    if (const absl::string_view name = VariableOf(line); !name.empty()) mentions[name] = 0;
  }
  for (const absl::string_view word : absl::StrSplit(ptx, absl::ByAnyChar(" \t\n,;[]()+"))) {
    if (const auto variable = mentions.find(word); variable != mentions.end()) ++variable->second;
  }
  std::vector<std::string> unused;
  for (const auto& [name, count] : mentions) {
    if (count == 1) {
      unused.emplace_back(name);
    } else if (!absl::StartsWith(name, "__cudart_")) {  // The math library's own tables.
      return absl::StrCat("its code reads ", Demangle(name), " from memory");
    }
  }
  RemoveVariables(unused, ptx);
  absl::StrReplaceAll({{"\n.weak .entry ", "\n.visible .entry "}}, &ptx);
  return std::nullopt;
}

}  // namespace cubinet
