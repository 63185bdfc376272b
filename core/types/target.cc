#include "cubinet/target.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// As PyTorch expands them.
constexpr auto kGenerations = std::to_array<std::pair<absl::string_view, absl::string_view>>({
    {"kepler", "3.5+PTX"},
    {"kepler+tesla", "3.7"},
    {"maxwell", "5.0;5.2+PTX"},
    {"maxwell+tegra", "5.3"},
    {"pascal", "6.0;6.1+PTX"},
    {"volta", "7.0+PTX"},
    {"volta+tegra", "7.2"},
    {"turing", "7.5+PTX"},
    {"ampere", "8.0;8.6+PTX"},
    {"ampere+tegra", "8.7"},
    {"ada", "8.9+PTX"},
    {"hopper", "9.0+PTX"},
    {"blackwell", "10.0;10.3;12.0;12.1+PTX"},
    {"blackwell+tegra", "11.0"},
    {"rubin", "10.7+PTX"},
});

std::string NumberAndSuffix(const Target& target) {
  constexpr std::array kSuffixes = {"", "f", "a"};
  return absl::StrCat(target.number(), kSuffixes[static_cast<size_t>(target.suffix())]);
}

absl::Status AddTargets(absl::string_view text, TargetList& list) {
  for (const absl::string_view given :
       absl::StrSplit(text, absl::ByAnyChar(",; \t\r\n"), absl::SkipEmpty())) {
    const std::string lower = absl::AsciiStrToLower(given);
    const auto* generation =
        std::ranges::find_if(kGenerations, [&](const auto& entry) { return entry.first == lower; });
    if (generation != kGenerations.end()) {
      CUBINET_RETURN_IF_ERROR(AddTargets(generation->second, list));
      continue;
    }
    const bool with_ptx = absl::EndsWith(lower, "+ptx");
    const bool only_ptx = absl::StartsWith(lower, "compute");
    CUBINET_ASSIGN_OR_RETURN(const Target target,
                             Target::Parse(given.substr(0, given.size() - (with_ptx ? 4 : 0))));
    if (!only_ptx) list.cubins.insert(target);
    if (only_ptx || with_ptx) list.ptx.insert(target);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Target> Target::Parse(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view rest = lower;
  if (absl::ConsumePrefix(&rest, "sm") || absl::ConsumePrefix(&rest, "compute")) {
    rest = absl::StripPrefix(rest, "_");
  }
  Target target;
  if (absl::ConsumeSuffix(&rest, "a")) {
    target.suffix_ = Suffix::kExact;
  } else if (absl::ConsumeSuffix(&rest, "f")) {
    target.suffix_ = Suffix::kFamily;
  }
  std::string digits(rest);
  if (digits.size() >= 3 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  if (digits.size() < 2 || digits.size() > 3 || digits[0] == '0' ||
      !std::ranges::all_of(digits, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &target.number_)) {
    return Rejected("'", text, "' is no target: write one like sm_90a, 90a or 9.0a");
  }
  return target;
}

std::string Target::Name() const { return "sm_" + NumberAndSuffix(*this); }

std::string Target::PtxName() const { return "compute_" + NumberAndSuffix(*this); }

absl::StatusOr<TargetList> TargetList::Parse(absl::string_view text) {
  TargetList list;
  CUBINET_RETURN_IF_ERROR(AddTargets(text, list));
  return list;
}

std::set<Target> TargetList::All() const {
  std::set<Target> all = cubins;
  all.insert(ptx.begin(), ptx.end());
  return all;
}

std::vector<std::string> TargetList::Names() const {
  std::vector<std::string> names;
  names.reserve(cubins.size() + ptx.size());
  for (const Target& target : cubins) names.push_back(target.Name());
  for (const Target& target : ptx) names.push_back(target.PtxName());
  return names;
}

}  // namespace cubinet
