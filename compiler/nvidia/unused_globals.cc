#include "compiler/nvidia/unused_globals.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/kernel_name.h"

namespace cubinet {
namespace {

constexpr std::array kLibraryScopes = {"cuda::std::",
                                       "cuda::ptx::",
                                       "cuda::__",
                                       "cuda::device::__",
                                       "cub::CUB_",
                                       "cub::_V_",
                                       "thrust::THRUST_",
                                       "thrust::_V_",
                                       "std::",
                                       "nv::target::",
                                       "cooperative_groups::__",
                                       "__cccl_",
                                       "__cubinet::"};

template <typename Visitor>
void ForEachMangledName(absl::string_view text, Visitor visit) {
  for (size_t at = text.find("_Z"); at != absl::string_view::npos; at = text.find("_Z", at)) {
    const size_t start = at;
    while (at < text.size() &&
           (absl::ascii_isalnum(text[at]) || text[at] == '_' || text[at] == '$')) {
      ++at;
    }
    visit(std::string_view(text.data() + start, at - start));
  }
}

// CUDA allows no memory space on a class member, so this is never a user's device variable.
bool IsMemberOfClassTemplate(absl::string_view name) {
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '<') ++depth;
    if (name[at] == '>' && --depth == 0) return absl::StartsWith(name.substr(at), ">::");
  }
  return false;
}

bool IsLibraryConstant(absl::string_view symbol) {
  // A function's own static variable.
  if (absl::StartsWith(symbol, "_ZZ")) return false;
  const std::string demangled = Demangle(symbol);
  absl::string_view name = demangled;
  if (absl::StartsWith(name, "_INTERNAL_") && absl::StrContains(name, "::")) {
    name.remove_prefix(name.find("::") + 2);
  }
  return IsMemberOfClassTemplate(name) ||
         std::ranges::any_of(kLibraryScopes,
                             [&](const char* scope) { return absl::StartsWith(name, scope); });
}

// The mangled variable that `line` defines, unless other objects may need this definition.
std::string_view DefinedVariable(absl::string_view line) {
  line = absl::StripPrefix(line, ".weak ");
  if (!absl::StartsWith(line, ".global .align") || !absl::EndsWith(line, ";")) return {};
  const size_t start = line.find(" _Z");
  if (start == absl::string_view::npos || start > line.find('=')) return {};
  return {line.data() + start + 1, line.find_first_of(" [;", start + 1) - start - 1};
}

}  // namespace

std::string DropUnusedGlobals(absl::string_view ptx, const std::vector<std::string>& keep) {
  std::unordered_map<std::string_view, int> mentions;
  ForEachMangledName(ptx, [&](std::string_view name) { ++mentions[name]; });
  for (const std::string& symbol : keep) ++mentions[symbol];

  std::string kept;
  kept.reserve(ptx.size());
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(ptx, "\n"), '\n')) {
    const std::string_view name = DefinedVariable(line);
    if (name.empty() || mentions[name] != 1 || !IsLibraryConstant({name.data(), name.size()})) {
      absl::StrAppend(&kept, line, "\n");
    }
  }
  return kept;
}

}  // namespace cubinet
