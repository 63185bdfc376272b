#include "core/types/target_limits.h"

#include <algorithm>
#include <array>

#include "core/base/status.h"

namespace cubinet {
namespace {

struct Row {
  int capability;
  uint32_t shared_kib_per_block;
  uint32_t shared_kib_per_sm;
  uint32_t warps_per_sm;
  uint32_t blocks_per_sm;
};

// clang-format off
constexpr auto kRows = std::to_array<Row>({
    {50, 48, 64, 64, 32},
    {52, 48, 96, 64, 32},
    {53, 48, 64, 64, 32},
    {60, 48, 64, 64, 32},
    {61, 48, 96, 64, 32},
    {62, 48, 64, 64, 32},
    {70, 96, 96, 64, 32},
    {72, 96, 96, 64, 32},
    {75, 64, 64, 32, 16},
    {80, 163, 164, 64, 32},
    {86, 99, 100, 48, 16},
    {87, 163, 164, 48, 16},
    {88, 99, 100, 48, 16},
    {89, 99, 100, 48, 24},
    {90, 227, 228, 64, 32},
    {100, 227, 228, 64, 32},
    {101, 227, 228, 48, 24},  // CUDA 12's name for sm_110.
    {103, 227, 228, 64, 32},
    {107, 327, 228, 32, 16},
    {110, 227, 228, 48, 24},
    {120, 99, 100, 48, 24},
    {121, 99, 100, 48, 24},
});
// clang-format on

}  // namespace

TargetLimits TargetLimits::Of(int capability) {
  const bool before_ampere = capability < 80;
  TargetLimits limits{.shared_bytes_per_block = UINT32_MAX,
                      .blocks_per_cluster = capability < 90 ? 1U : 16U,
                      .warps_per_sm = 64,
                      .blocks_per_sm = 32,
                      .shared_bytes_per_sm = UINT32_MAX,
                      .reserved_shared_bytes = before_ampere ? 0 : uint32_t{kReservedSharedBytes},
                      .shared_unit_bytes = before_ampere ? 256U : 128U};
  const auto* row = std::ranges::find(kRows, capability, &Row::capability);
  if (row == kRows.end()) return limits;
  limits.shared_bytes_per_block = row->shared_kib_per_block << 10;
  limits.shared_bytes_per_sm = row->shared_kib_per_sm << 10;
  limits.warps_per_sm = row->warps_per_sm;
  limits.blocks_per_sm = row->blocks_per_sm;
  return limits;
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
