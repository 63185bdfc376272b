#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "cubinet/artifact.h"

namespace cubinet {

// The shared memory of each block that the driver keeps for itself, from sm_80 on.
inline constexpr uint64_t kReservedSharedBytes = 1024;

// What GPUs of one compute capability allow, for decisions that are made without one.
struct TargetLimits {
  // `capability` is 103 for 10.3. One that is not in the table gets the most that any allows, and
  // its driver has the last word.
  static TargetLimits Of(int capability);

  // The most that a launch can ask for. On sm_107 that is more than an SM has in its usual mode.
  uint32_t shared_bytes_per_block;
  // 1 where there are no clusters.
  uint32_t blocks_per_cluster;
  uint32_t warps_per_sm;
  uint32_t blocks_per_sm;
  uint32_t shared_bytes_per_sm;
  uint32_t reserved_shared_bytes;
  // An SM hands out shared memory in units of this many bytes.
  uint32_t shared_unit_bytes;
};

// InvalidArgument if the kernel's static and declared dynamic shared memory cannot fit a block.
absl::Status CheckSharedMemoryFits(const KernelInfo& kernel, int capability);

}  // namespace cubinet
