#pragma once

#include "absl/status/statusor.h"
#include "client/bundle/choose.h"
#include "client/runtime/driver.h"

namespace cubinet {

// The GPU of a context, as its driver describes it.
struct Gpu {
  // Of the thread's context. A thread without one is given that of `stream`, or else the primary
  // context of the device `ordinal`.
  static absl::StatusOr<Gpu> Current(void* stream = nullptr, int ordinal = 0);

  const Driver* driver = nullptr;
  // No two contexts of a process ever have the same, whereas their handles are used again.
  uint64_t context_id = 0;
  int ordinal = 0;
  Device device;

  Shape max_grid{};
  Shape max_block{};
  uint32_t sm_count = 0;
  uint32_t shared_bytes_per_block = 0;
  // What a launch may have that gives up most of L1 for it. 0 where there is no such mode.
  uint32_t oversized_shared_bytes = 0;
  uint32_t shared_bytes_per_sm = 0;
  // What the driver adds to each block's shared memory.
  uint32_t reserved_shared_bytes = 0;
  int least_priority = 0;
  int greatest_priority = 0;
};

// As cubinet_device_enter. Gives null if it changed nothing, or else what LeaveDevice needs.
absl::StatusOr<void*> EnterDevice(int ordinal);
void LeaveDevice(const Driver& driver, void* previous);

// Makes the stream's context current, on a thread whose context is one that Gpu::Current gave it.
void FollowStream(const Driver& driver, void* stream);

}  // namespace cubinet
