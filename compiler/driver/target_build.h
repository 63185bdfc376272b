#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cuda/front_end.h"
#include "compiler/stages/stage_runner.h"

namespace cubinet {

struct TargetProduct {
  // In the format that the request emits; for a fatbin, the cubin if there is one.
  std::string output;
  std::string ptx;
  std::vector<KernelInfo> kernels;
  // Of CUDA C++: the one that compiled it.
  FrontEndChoice front_end;
};

// Takes a normalized request from its input as far as it asks, for one target. `front_end` is
// what ChooseFrontEnd gives for CUDA C++.
absl::StatusOr<TargetProduct> BuildTarget(const Request& request, const Target& target,
                                          const FrontEndChoice& front_end, StageRunner& runner);

}  // namespace cubinet
