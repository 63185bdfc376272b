#include "server/transfers.h"

#include "proto/retry_after.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kStall{60};
constexpr std::chrono::seconds kStallWhileShort{5};
constexpr std::chrono::milliseconds kRetryDelay{250};

}  // namespace

Transfers::Transfers(uint64_t bytes, uint64_t arriving_bytes)
    : small_(bytes / 2),
      large_(bytes / 2),
      arrivals_(arriving_bytes),
      watchdog_(std::chrono::seconds(1), [this] { CancelStalled(); }) {}

absl::StatusOr<MemoryBudget::Lease> Transfers::Lease(uint64_t bytes, uint64_t own) {
  MemoryBudget::Lease lease =
      bytes < kLargeBytes ? small_.TryLease(bytes) : large_.TryLease(bytes, own);
  if (lease != nullptr) return lease;
  const MutexLock lock(mutex_);
  last_refusal_ = Clock::now();
  return Busy("the server's --transfer-memory is in use", kRetryDelay);
}

bool Transfers::Watch(const std::function<bool()>& step, Clock::duration lag,
                      const std::function<void()>& cancel) {
  const MutexLock lock(mutex_);
  const auto watched = steps_.insert(steps_.end(), {Clock::now(), lag, cancel});
  bool done = false;
  {
    const MutexUnlock unlock(mutex_);
    done = step();
  }
  steps_.erase(watched);
  return done;
}

// It cancels under the lock, which keeps Watch() from returning and so keeps `cancel` alive.
void Transfers::CancelStalled() {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const bool is_short = now - last_refusal_ < kStallWhileShort;
  for (const Step& step : steps_) {
    const Clock::duration waited = now - step.start;
    if (waited > kStall || (is_short && waited + step.lag > kStallWhileShort)) step.cancel();
  }
}

}  // namespace cubinet
