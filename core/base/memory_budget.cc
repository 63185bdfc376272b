#include "core/base/memory_budget.h"

namespace cubinet {

MemoryBudget::Lease MemoryBudget::Grant(uint64_t bytes) {
  used_ += bytes;
  return {this, [bytes](MemoryBudget* budget) {
            const MutexLock lock(budget->mutex_);
            budget->used_ -= bytes;
            budget->changed_.SignalAll();
          }};
}

MemoryBudget::Lease MemoryBudget::TryLease(uint64_t bytes, uint64_t own) {
  const MutexLock lock(mutex_);
  if (!Fits(bytes, own)) return nullptr;
  return Grant(bytes);
}

MemoryBudget::Lease MemoryBudget::AwaitLease(uint64_t bytes) {
  const MutexLock lock(mutex_);
  const uint64_t ticket = tickets_;
  ++tickets_;
  while (served_ != ticket || !Fits(bytes, 0)) changed_.Wait(mutex_);
  ++served_;
  changed_.SignalAll();
  return Grant(bytes);
}

uint64_t MemoryBudget::used() const {
  const MutexLock lock(mutex_);
  return used_;
}

}  // namespace cubinet
