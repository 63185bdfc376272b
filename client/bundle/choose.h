#pragma once

#include "absl/status/statusor.h"
#include "client/bundle/entry.h"

namespace cubinet {

// What decides which code runs. It need not be present.
struct Device {
  // 103 for 10.3.
  int capability = 0;
  // The newest CUDA that the driver knows, as it reports it: 12080 for 12.8. 0 for any driver.
  int driver_cuda = 0;
  // It was worked out from the number of a driver that is newer than all that we know.
  bool driver_may_know_more = false;

  // "10.3".
  std::string Name() const;
};

// "12.8" for 12080.
std::string CudaName(int number);

// From "10.3" or "sm_103", and from the driver's version ("580", "580.65.06"), its CUDA ("13.0") or
// nothing.
absl::StatusOr<Device> ParseDevice(absl::string_view capability, absl::string_view driver);

// The best of an entry's variants for a device: its exact `a` target, its exact target, its
// family's `f` target, an older minor version, and last PTX, where that is allowed.
// FailedPrecondition says what there is and what would do. The result points into `entry`.
absl::StatusOr<const Variant*> ChooseVariant(const Entry& entry, const Device& device,
                                             bool allow_ptx);

}  // namespace cubinet
