#include "client/guard/occupancy.h"

#include <algorithm>

#include "proto/target_limits.h"

namespace cubinet {
namespace {

constexpr uint64_t kWarpThreads = 32;
// An SM has four partitions with this many registers each, and hands them out to warps in units.
constexpr uint64_t kPartitions = 4;
constexpr uint64_t kPartitionRegisters = 16384;
constexpr uint64_t kRegisterUnit = 256;
constexpr uint64_t kSharedUnit = 128;

uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return (std::max<uint64_t>(value, 1) + unit - 1) / unit * unit;
}

}  // namespace

uint32_t OccupancyPercent(const KernelInfo& kernel) {
  const TargetLimits limits = TargetLimits::Of(kernel.target.number());
  uint64_t threads = kernel.max_threads != 0 ? kernel.max_threads : 128;
  if (const auto& block = kernel.required_block)
    threads = uint64_t{(*block)[0]} * (*block)[1] * (*block)[2];
  const uint64_t warps = RoundUp(threads, kWarpThreads) / kWarpThreads;
  const uint64_t by_registers =
      kPartitions * (kPartitionRegisters / RoundUp(kernel.registers * kWarpThreads, kRegisterUnit));
  const uint64_t shared = RoundUp(
      kReservedSharedBytes + kernel.static_shared_bytes + kernel.dynamic_shared_bytes, kSharedUnit);
  const uint64_t blocks =
      std::min({by_registers / warps, limits.warps_per_sm / warps, uint64_t{limits.blocks_per_sm},
                (limits.shared_bytes_per_block + kReservedSharedBytes) / shared});
  return 100 * blocks * warps / limits.warps_per_sm;
}

}  // namespace cubinet
