#include "client/guard/occupancy.h"

#include <algorithm>

#include "core/types/target_limits.h"

namespace cubinet {
namespace {

constexpr uint64_t kWarpThreads = 32;
// An SM splits its registers among its partitions, which hand them out to warps in units.
constexpr uint64_t kSmRegisters = 65536;
constexpr uint64_t kRegisterUnit = 256;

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
  const uint64_t partitions = kernel.target.number() == 60 ? 2 : 4;
  const uint64_t warp_registers = RoundUp(kernel.registers * kWarpThreads, kRegisterUnit);
  const uint64_t by_registers = partitions * (kSmRegisters / partitions / warp_registers) / warps;

  const uint64_t shared = uint64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes;
  const uint64_t taken = RoundUp(shared + limits.reserved_shared_bytes, limits.shared_unit_bytes);
  // An oversized block has an SM to itself.
  const uint64_t by_shared = shared > limits.shared_bytes_per_block
                                 ? 0
                                 : std::max<uint64_t>(limits.shared_bytes_per_sm / taken, 1);

  const uint64_t blocks = std::min(
      {by_registers, by_shared, limits.warps_per_sm / warps, uint64_t{limits.blocks_per_sm}});
  return 100 * blocks * warps / limits.warps_per_sm;
}

}  // namespace cubinet
