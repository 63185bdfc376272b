#include "proto/target_limits.h"

#include <array>

#include "base/status.h"

namespace cubinet {
namespace {

struct Row {
  int capability;
  uint32_t shared_kib;
  uint32_t blocks_per_cluster;
  uint32_t warps_per_sm;
  uint32_t blocks_per_sm;
};

constexpr auto kRows = std::to_array<Row>({
    {80, 163, 1, 64, 32},
    {86, 99, 1, 48, 16},
    {87, 163, 1, 48, 16},
    {89, 99, 1, 48, 24},
    {90, 227, 16, 64, 32},
    {100, 227, 16, 64, 32},
    {103, 227, 16, 64, 32},
    {110, 227, 16, 48, 24},
    {120, 99, 16, 48, 24},
    {121, 99, 16, 48, 24},
});

}  // namespace

TargetLimits TargetLimits::Of(int capability) {
  for (const Row& row : kRows) {
    if (row.capability == capability)
      return {row.shared_kib << 10, row.blocks_per_cluster, row.warps_per_sm, row.blocks_per_sm};
  }
  return {UINT32_MAX, capability < 90 ? 1U : 16U, 64, 32};
}

absl::Status CheckSharedMemoryFits(const KernelInfo& kernel, int capability) {
  const uint64_t needed = uint64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes;
  const uint32_t limit = TargetLimits::Of(capability).shared_bytes_per_block;
  if (needed <= limit) return absl::OkStatus();
  return Rejected(kernel.name, " needs ", needed, " bytes of shared memory (",
                  kernel.static_shared_bytes, " static, ", kernel.dynamic_shared_bytes,
                  " dynamic), and a block on sm_", capability, " has at most ", limit);
}

}  // namespace cubinet
