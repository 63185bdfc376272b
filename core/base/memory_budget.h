#pragma once

#include <cstdint>
#include <memory>

#include "core/base/mutex.h"

namespace cubinet {

// Counts memory that threads hold for a while. What is larger than the limit is granted when
// nothing else is. Thread-safe.
class MemoryBudget {
 public:
  // The bytes count for as long as a copy of this lives, which must not outlast the budget.
  using Lease = std::shared_ptr<const void>;

  explicit MemoryBudget(uint64_t limit) : limit_(limit) {}

  // Null if there is no room. `own` is what the caller has leased already.
  Lease TryLease(uint64_t bytes, uint64_t own = 0);
  // Only for work that holds no other lease of this budget, and waits for no client.
  Lease AwaitLease(uint64_t bytes);

  uint64_t limit() const { return limit_; }
  uint64_t used() const;

 private:
  bool Fits(uint64_t bytes, uint64_t own) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return used_ == own || used_ + bytes <= limit_;
  }
  Lease Grant(uint64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint64_t limit_;
  mutable Mutex mutex_;
  CondVar changed_;
  uint64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  // Those who wait are served in order, so that a large one gets its turn.
  uint64_t tickets_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t served_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubinet
