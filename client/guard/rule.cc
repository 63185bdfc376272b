#include "client/guard/rule.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/guard/known_opcodes.h"
#include "client/guard/occupancy.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

std::map<std::string, std::optional<uint64_t>> MetricsOf(const KernelInfo& kernel) {
  return {{"registers", kernel.registers},
          {"spills", kernel.spill_bytes},
          {"stack", kernel.stack_bytes},
          {"shared", uint64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes},
          {"occupancy", OccupancyPercent(kernel)}};
}

std::map<std::string, bool> Comparisons(uint64_t value, uint64_t number) {
  return {{"<", value < number},   {"<=", value <= number}, {"==", value == number},
          {"!=", value != number}, {">=", value >= number}, {">", value > number}};
}

absl::Status CheckMetric(const std::string& metric, const std::string& pattern) {
  if (pattern.find_first_of(" \t") != std::string::npos) return Rejected("a pattern is one word");
  if (metric == "ptx" && !pattern.empty()) return CheckPtxPattern(pattern);
  if (metric == "sass" && !pattern.empty()) return CheckSassPattern(pattern);
  if (pattern.empty() && MetricsOf({}).contains(metric)) return absl::OkStatus();
  std::vector<std::string> names = {"ptx:PATTERN", "sass:PATTERN"};
  for (const auto& [name, value] : MetricsOf({})) names.push_back(name);
  return Rejected("'", metric, "' is no metric; the nearest is '",
                  NearestWord(pattern.empty() ? metric : metric + ":PATTERN", names),
                  "'. There are ", absl::StrJoin(names, ", "));
}

}  // namespace

absl::StatusOr<Rule> Rule::Parse(absl::string_view text) {
  const size_t from = std::min(text.find_first_of("<>=!"), text.size());
  const size_t to = std::min(text.find_first_not_of("<>=!", from), text.size());
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text.substr(0, from), absl::MaxSplits(':', 1));
  Rule rule;
  rule.metric_ = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
  rule.pattern_ = std::string(absl::StripAsciiWhitespace(parts.second));
  rule.comparison_ = std::string(text.substr(from, to - from));
  if (!Comparisons(0, 0).contains(rule.comparison_) ||
      !absl::SimpleAtoi(text.substr(to), &rule.number_)) {
    return Rejected("the rule '", text,
                    "' is not METRIC OP NUMBER, such as 'registers <= 128' or 'spills == 0'");
  }
  const absl::Status known = CheckMetric(rule.metric_, rule.pattern_);
  if (!known.ok()) return WithContext(known, absl::StrCat("the rule '", text, "'"));
  return rule;
}

std::string Rule::Text() const {
  return absl::StrCat(metric_, pattern_.empty() ? "" : ":", pattern_, " ", comparison_, " ",
                      number_);
}

bool Rule::needs_sass() const { return metric_ == "sass"; }

bool Rule::AppliesTo(const KernelInfo& kernel) const {
  return kernel.assembled || metric_ == "ptx";
}

std::optional<uint64_t> Rule::ValueOf(const KernelInfo& kernel,
                                      const InstructionCounts& sass) const {
  if (pattern_.empty()) return MetricsOf(kernel)[metric_];
  const InstructionCounts counts = needs_sass() ? sass : PtxCounts(kernel);
  return counts.empty() ? std::nullopt : std::optional(CountMatching(counts, pattern_));
}

absl::Status Rule::Check(const KernelInfo& kernel, const InstructionCounts& sass) const {
  const std::optional<uint64_t> value = ValueOf(kernel, sass);
  if (value && Comparisons(*value, number_)[comparison_]) return absl::OkStatus();
  return Rejected("expected ", Text(), ", and on ", kernel.target.Name(), " it is ",
                  value ? absl::StrCat(*value) : "not known for this input");
}

}  // namespace cubinet
