#pragma once

#include <chrono>

#include "core/base/mutex.h"

namespace cubinet {

// Tells how long the server has had no call. Thread-safe.
class Activity {
 public:
  // Marks a call while it lives.
  class Call {
   public:
    explicit Call(Activity& activity) : activity_(activity) { activity_.Change(1); }
    ~Call() { activity_.Change(-1); }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    Activity& activity_;
  };

  bool IdleFor(std::chrono::seconds time) const {
    const MutexLock lock(mutex_);
    return calls_ == 0 && std::chrono::steady_clock::now() - last_change_ >= time;
  }

 private:
  void Change(int by) {
    const MutexLock lock(mutex_);
    calls_ += by;
    last_change_ = std::chrono::steady_clock::now();
  }

  mutable Mutex mutex_;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  std::chrono::steady_clock::time_point last_change_ ABSL_GUARDED_BY(mutex_) =
      std::chrono::steady_clock::now();
};

}  // namespace cubinet
