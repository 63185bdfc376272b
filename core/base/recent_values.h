#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "core/base/mutex.h"

namespace cubinet {

// Keeps the last few values that were asked for. Threads that ask for one key share one
// computation.
template <typename Key, typename Value>
class RecentValues {
 public:
  explicit RecentValues(size_t count) : count_(count) {}

  template <typename Compute>
  Value Get(const Key& key, Compute compute) {
    const std::shared_ptr<Slot> slot = SlotFor(key);
    // No lock is held here, so a slow computation holds up no other key.
    std::call_once(slot->computed, [&] { slot->value = compute(); });
    return slot->value;
  }

 private:
  struct Slot {
    Key key;
    std::once_flag computed;
    Value value;
  };

  std::shared_ptr<Slot> SlotFor(const Key& key) {
    const MutexLock lock(mutex_);
    if (const auto known = std::ranges::find(slots_, key, &Slot::key); known != slots_.end()) {
      slots_.splice(slots_.begin(), slots_, known);
    } else {
      slots_.push_front(std::make_shared<Slot>());
      slots_.front()->key = key;
      if (slots_.size() > count_) slots_.pop_back();
    }
    return slots_.front();
  }

  const size_t count_;
  Mutex mutex_;
  // Newest first.
  std::list<std::shared_ptr<Slot>> slots_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
