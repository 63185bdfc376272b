#include "core/request/ptxas_options.h"

#include <algorithm>
#include <array>
#include <map>

#include <span>
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct Allowed {
  absl::string_view name;
  absl::string_view short_name;
  // Separated by '|'; empty for a flag.
  absl::string_view values;
  absl::string_view default_value = "none";
};

constexpr absl::string_view kBoolean = "true|false";
constexpr absl::string_view kLoadCaches = "ca|cg|cs|lu|cv";
constexpr absl::string_view kStoreCaches = "wb|cg|cs|wt";

constexpr auto kAllowed = std::to_array<Allowed>({
    {"--allow-expensive-optimizations", "-allow-expensive-optimizations", kBoolean},
    {"--def-load-cache", "-dlcm", kLoadCaches},
    {"--def-store-cache", "-dscm", kStoreCaches},
    {"--disable-optimizer-constants", "-disable-optimizer-consts", ""},
    {"--dont-merge-basicblocks", "-no-bb-merge", ""},
    {"--force-load-cache", "-flcm", kLoadCaches},
    {"--force-store-cache", "-fscm", kStoreCaches},
    {"--minnctapersm", "-minnctapersm", "1|2|3|4|5|6|7|8|10|12|16|24|32"},
    {"--Ofast-compile", "-Ofc", "0|min|mid|max", "0"},
    {"--optimize-float-atomics", "-opt-fp-atomics", ""},
    {"--override-directive-values", "-override-directive-values", ""},
    // ptxas does not document it. Triton passes it, to avoid a fault of CUDA 13.
    {"--regAllocOptLevel", "", "0|1|2|3"},
    {"--register-usage-level", "-regUsageLevel", "0|1|2|3|4|5|6|7|8|9|10", "5"},
    {"--return-at-end", "-ret-end", ""},
    {"--suppress-async-bulk-multicast-advisory-warning", "", ""},
    {"--suppress-debug-info", "-suppress-debug-info", ""},
    {"--suppress-double-demote-warning", "-suppress-double-demote-warning", ""},
    {"--suppress-sparse-mma-advisory-info", "-suppress-sparse-mma-advisory-info", ""},
    {"--suppress-stack-size-warning", "-suppress-stack-size-warning", ""},
    // Always on: the figures that it prints are part of every artifact.
    {"--verbose", "-v", "", ""},
    {"--warn-on-double-precision-use", "-warn-double-usage", ""},
    {"--warn-on-local-memory-usage", "-warn-lmem-usage", ""},
    {"--warn-on-spills", "-warn-spills", ""},
});

constexpr absl::string_view kRegisterCount = "N";
constexpr auto kOnlyAsGiven = std::to_array<Allowed>({
    {"--compile-only", "-c", ""},
    {"--device-debug", "-g", ""},
    {"--disable-warnings", "-w", ""},
    {"--fmad", "-fmad", kBoolean},
    {"--generate-line-info", "-lineinfo", ""},
    {"--machine", "-m", "64"},
    {"--maxrregcount", "-maxrregcount", kRegisterCount},
    {"--opt-level", "-O", "0|1|2|3"},
    {"--warning-as-error", "-Werror", ""},
});

const Allowed* Find(absl::string_view name, bool as_given) {
  for (const auto table :
       {std::span<const Allowed>(kAllowed),
        std::span<const Allowed>(kOnlyAsGiven).first(as_given ? kOnlyAsGiven.size() : 0)}) {
    for (const Allowed& entry : table) {
      if (!name.empty() && (name == entry.name || name == entry.short_name)) return &entry;
    }
  }
  return nullptr;
}

bool Takes(const Allowed& allowed, absl::string_view value) {
  if (allowed.values == kRegisterCount)
    return !value.empty() && value.size() <= 3 && std::ranges::all_of(value, absl::ascii_isdigit);
  const std::vector<absl::string_view> values = absl::StrSplit(allowed.values, '|');
  return std::ranges::count(values, value) != 0;
}

std::string Spelled(const Allowed& allowed, absl::string_view value) {
  return absl::StrCat(allowed.name, value.empty() ? "" : "=", value);
}

// A framework's next release may pass any option, so a stand-in lets through those that it does not
// know. One that names a file fails in the sandbox, and then the local ptxas has the last word.
bool MayPassUnknown(absl::string_view option) {
  constexpr std::array kNever = {"-o",
                                 "--output-file",
                                 "-arch",
                                 "--gpu-name",
                                 "-optf",
                                 "--options-file",
                                 "-ias",
                                 "--input-as-string",
                                 "-h",
                                 "--help",
                                 "-V",
                                 "--version",
                                 "--list-arch",
                                 "-arch-ls",
                                 "--list-version",
                                 "-version-ls"};
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_=.+", c);
  };
  return absl::StartsWith(option, "-") && std::ranges::all_of(option, is_plain) &&
         std::ranges::count(kNever, option.substr(0, option.find('='))) == 0;
}

absl::Status NotAllowed(absl::string_view option) {
  return Rejected(
      "the ptxas option '", option,
      "' is not allowed. Optimisation level, register limit, line info, debug and FMA have options "
      "of their own; allowed here: ",
      absl::StrJoin(kAllowed, ", ", [](std::string* text, const Allowed& allowed) {
        absl::StrAppend(text, allowed.name);
      }));
}

}  // namespace

bool IsKnownPtxasOption(absl::string_view option) {
  return Find(option.substr(0, option.find('=')), /*as_given=*/true) != nullptr;
}

bool PtxasOptionTakesValue(absl::string_view name) {
  const Allowed* allowed = Find(name, /*as_given=*/true);
  return allowed != nullptr && !allowed->values.empty();
}

absl::StatusOr<std::vector<std::string>> NormalizePtxasOptions(
    const std::vector<std::string>& options, bool as_given) {
  std::vector<std::string> normalized;
  std::map<const Allowed*, absl::string_view> chosen;
  for (const std::string& list : options) {
    for (const absl::string_view option : absl::StrSplit(list, ',', absl::SkipEmpty())) {
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(option, absl::MaxSplits('=', 1));
      const Allowed* allowed = Find(parts.first, as_given);
      const bool is_known = allowed != nullptr && Takes(*allowed, parts.second);
      if (!is_known && as_given && MayPassUnknown(option)) {
        normalized.emplace_back(option);
        continue;
      }
      if (allowed == nullptr) return NotAllowed(option);
      if (!is_known) {
        return Rejected("the ptxas option '", option, "' must read ", allowed->name,
                        allowed->values.empty() ? "" : "=", allowed->values);
      }
      if (as_given) normalized.push_back(Spelled(*allowed, parts.second));
      if (!as_given) chosen[allowed] = parts.second;
    }
  }
  for (const auto& [allowed, value] : chosen) {
    if (value == allowed->default_value) continue;
    normalized.push_back(Spelled(*allowed, value));
  }
  return normalized;
}

}  // namespace cubinet
