#include "core/base/memory_budget.h"

namespace cubinet {

MemoryBudget::Lease MemoryBudget::Grant(uint64_t bytes) {
  used_ += bytes;
  return {this, [bytes](MemoryBudget* budget) {
            const std::scoped_lock lock(budget->mutex_);
            budget->used_ -= bytes;
            budget->changed_.notify_all();
          }};
}

MemoryBudget::Lease MemoryBudget::TryLease(uint64_t bytes, uint64_t own) {
  const std::scoped_lock lock(mutex_);
  return Fits(bytes, own) ? Grant(bytes) : nullptr;
}

MemoryBudget::Lease MemoryBudget::AwaitLease(uint64_t bytes) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&, ticket = tickets_++] { return served_ == ticket && Fits(bytes, 0); });
  ++served_;
  changed_.notify_all();
  return Grant(bytes);
}

uint64_t MemoryBudget::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

}  // namespace cubinet
