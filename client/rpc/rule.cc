#include "client/rpc/rule.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace cubinet {
namespace {

std::map<std::string, std::optional<uint64_t>> MetricsOf(const KernelInfo& kernel) {
  return {{"registers", kernel.registers},
          {"spills", kernel.spill_bytes},
          {"stack", kernel.stack_bytes},
          {"shared", uint64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes}};
}

std::map<std::string, bool> Comparisons(uint64_t value, uint64_t number) {
  return {{"<", value < number},   {"<=", value <= number}, {"==", value == number},
          {"!=", value != number}, {">=", value >= number}, {">", value > number}};
}

}  // namespace

absl::StatusOr<Rule> Rule::Parse(absl::string_view text) {
  const size_t from = std::min(text.find_first_of("<>=!"), text.size());
  const size_t to = std::min(text.find_first_not_of("<>=!", from), text.size());
  Rule rule;
  rule.metric_ = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(0, from)));
  rule.comparison_ = std::string(text.substr(from, to - from));
  if (!Comparisons(0, 0).contains(rule.comparison_) ||
      !absl::SimpleAtoi(text.substr(to), &rule.number_)) {
    return Rejected("the rule '", text, "' is not METRIC OP NUMBER, such as 'registers <= 128'");
  }
  const auto metrics = MetricsOf({});
  if (metrics.contains(rule.metric_)) return rule;
  return Rejected("the metric '", rule.metric_, "' is not one of ",
                  absl::StrJoin(metrics, ", ", [](std::string* list, const auto& metric) {
                    *list += metric.first;
                  }));
}

absl::Status Rule::Check(const KernelInfo& kernel) const {
  const std::optional<uint64_t> value = MetricsOf(kernel)[metric_];
  if (!kernel.assembled || (value && Comparisons(*value, number_)[comparison_]))
    return absl::OkStatus();
  return Rejected("expected ", metric_, " ", comparison_, " ", number_, ", and on ",
                  kernel.target.Name(), " it is ", value ? absl::StrCat(*value) : "not recorded");
}

}  // namespace cubinet
