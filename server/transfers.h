#pragma once

#include <chrono>
#include <functional>
#include <list>

#include "absl/status/statusor.h"
#include "core/base/memory_budget.h"
#include "core/base/mutex.h"
#include "core/base/ticker.h"
#include "server/arrivals.h"

namespace cubinet {

// The memory that calls hold while they wait for a compiler or a client. Large and small calls have
// half of it each, so that hits go on while downloads fill theirs. Thread-safe.
class Transfers {
 public:
  using Clock = std::chrono::steady_clock;

  // `arriving_bytes` is for messages that have not yet come whole.
  Transfers(uint64_t bytes, uint64_t arriving_bytes);

  // Busy if there is no room. `own` is what the call has leased already, in large pieces.
  absl::StatusOr<MemoryBudget::Lease> Lease(uint64_t bytes, uint64_t own = 0);

  // Runs `step`, which waits for a client. If the client stalls, `cancel` is called meanwhile:
  // after a minute, or within seconds while others are refused for want of memory. Those seconds
  // include `lag`, by which the client has been too slow in earlier steps.
  bool Watch(const std::function<bool()>& step, Clock::duration lag,
             const std::function<void()>& cancel);

  Arrivals& arrivals() { return arrivals_; }
  uint64_t used() const { return small_.used() + large_.used(); }

  static constexpr uint64_t kLargeBytes = uint64_t{2} << 20;

 private:
  struct Step {
    Clock::time_point start;
    Clock::duration lag;
    const std::function<void()>& cancel;
  };

  void CancelStalled();

  MemoryBudget small_;
  MemoryBudget large_;
  Arrivals arrivals_;
  Mutex mutex_;
  std::list<Step> steps_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point last_refusal_ ABSL_GUARDED_BY(mutex_);
  const Ticker watchdog_;
};

}  // namespace cubinet
