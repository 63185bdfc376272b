#pragma once

#include <span>

#include "absl/status/status.h"
#include "client/runtime/function.h"

namespace cubinet {

// InvalidArgument unless the arguments are as many, as large and of the same sort as the
// parameters.
absl::Status CheckArguments(const KernelInfo& kernel, const void* const* values,
                            std::span<const cubinet_type> types);

// Turns a caller's launch into the driver's. Allocates only to describe an error.
class LaunchPlan {
 public:
  // Both must outlive this.
  LaunchPlan(const Function& function, const cubinet_launch_config& config)
      : function_(function), config_(config) {}

  // InvalidArgument names the field, its value and its limit. The grid must not be empty.
  absl::Status Make();

  const DriverLaunch& launch() const { return launch_; }
  // For an error of the driver: "grid (4, 1, 1), block ...".
  [[gnu::cold]] std::string Describe() const;

 private:
  absl::Status PlanGrid();
  absl::Status PlanBlock();
  absl::Status PlanSharedMemory();
  [[gnu::cold]] absl::Status PlanOversizedSharedMemory();
  absl::Status PlanCluster();
  absl::Status CheckGridOfClusters(const Shape& cluster) const;
  absl::Status PlanAttributes();
  absl::Status PlanCooperative();
  absl::Status PlanPriority();
  absl::Status PlanProgrammatic();
  absl::Status PlanEvents();
  absl::Status PlanCarveout();
  // FailedPrecondition on an older GPU or driver.
  absl::Status Require(absl::string_view what, int capability, int driver_cuda) const;
  absl::StatusOr<uint32_t> ResidentBlocksPerSm() const;
  LaunchAttribute& Add(LaunchAttribute::Id id);

  const Function& function_;
  const cubinet_launch_config& config_;
  DriverLaunch launch_{};
  // One of each id at most. Only those in use are initialised.
  std::array<LaunchAttribute, 8> attributes_;
};

}  // namespace cubinet
