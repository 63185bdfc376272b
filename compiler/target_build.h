#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/stage_log.h"

namespace cubinet {

struct TargetProduct {
  // In the format that the request emits; for a fatbin, the cubin if there is one.
  std::string output;
  std::string ptx;
  std::vector<KernelInfo> kernels;
};

// Takes a normalized request from its input as far as it asks, for one target.
absl::StatusOr<TargetProduct> BuildTarget(const Request& request, const Target& target,
                                          StageLog& log);

}  // namespace cubinet
