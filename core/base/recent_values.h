#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

namespace cubinet {

// Keeps the last few values that were asked for. Threads that ask for one key share one
// computation.
template <typename Key, typename Value>
class RecentValues {
 public:
  explicit RecentValues(size_t count) : count_(count) {}

  template <typename Compute>
  Value Get(const Key& key, Compute compute) {
    std::unique_lock lock(mutex_);
    if (const auto known = std::ranges::find(slots_, key, &Slot::key); known != slots_.end()) {
      slots_.splice(slots_.begin(), slots_, known);
    } else {
      slots_.emplace_front(std::make_shared<Slot>())->key = key;
      if (slots_.size() > count_) slots_.pop_back();
    }
    const std::shared_ptr<Slot> slot = slots_.front();
    lock.unlock();
    std::call_once(slot->computed, [&] { slot->value = compute(); });
    return slot->value;
  }

 private:
  struct Slot {
    Key key;
    std::once_flag computed;
    Value value;
  };

  const size_t count_;
  std::mutex mutex_;
  // Newest first.
  std::list<std::shared_ptr<Slot>> slots_;
};

}  // namespace cubinet
