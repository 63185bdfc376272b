#pragma once

#include "absl/status/statusor.h"
#include "cubinet/target.h"

namespace cubinet {

struct Device {
  int ordinal = 0;
  // 103 for 10.3.
  int capability = 0;
  // The newest CUDA that the driver knows, as it reports it: 12080 for 12.8.
  int driver_cuda = 0;
};

struct Choice {
  Target target;
  bool ptx = false;
};

// The best of `available` for a device: its exact `a` target, its exact target, its family's `f`
// target, an older minor version, and last PTX. `toolchain_version` is that of the CUDA that made
// the code, e.g. "13.0.88", or empty if that is unknown. The error says what there is and what
// would do.
absl::StatusOr<Choice> ChooseTarget(const TargetList& available,
                                    absl::string_view toolchain_version, const Device& device);

}  // namespace cubinet
