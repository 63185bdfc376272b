#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"

namespace cubinet {

// What a kernel's resources must be: METRIC OP NUMBER, such as "registers <= 128".
class Rule {
 public:
  static absl::StatusOr<Rule> Parse(absl::string_view text);

  // InvalidArgument gives the rule and the value. PTX passes: it has no resources yet.
  absl::Status Check(const KernelInfo& kernel) const;

 private:
  Rule() = default;

  std::string metric_;
  std::string comparison_;
  uint64_t number_ = 0;
};

}  // namespace cubinet
