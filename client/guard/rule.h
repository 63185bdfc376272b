#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/guard/instructions.h"

namespace cubinet {

// What a kernel's code must be like: METRIC OP NUMBER, such as "registers <= 128" or "sass:STG*.128
// >= 1".
class Rule {
 public:
  static absl::StatusOr<Rule> Parse(absl::string_view text);

  std::string Text() const;
  bool needs_sass() const;
  // Of PTX, only its instructions can be judged.
  bool AppliesTo(const KernelInfo& kernel) const;

  // For a kernel to which it applies. InvalidArgument gives the rule and the value.
  absl::Status Check(const KernelInfo& kernel, const InstructionCounts& sass) const;

 private:
  Rule() = default;
  std::optional<uint64_t> ValueOf(const KernelInfo& kernel, const InstructionCounts& sass) const;

  // "ptx" or "sass" where there is a pattern.
  std::string metric_;
  std::string pattern_;
  std::string comparison_;
  uint64_t number_ = 0;
};

}  // namespace cubinet
