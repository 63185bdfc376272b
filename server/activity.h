#pragma once

#include <chrono>
#include <mutex>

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
    const std::scoped_lock lock(mutex_);
    return calls_ == 0 && std::chrono::steady_clock::now() - last_change_ >= time;
  }

 private:
  void Change(int by) {
    const std::scoped_lock lock(mutex_);
    calls_ += by;
    last_change_ = std::chrono::steady_clock::now();
  }

  mutable std::mutex mutex_;
  int calls_ = 0;
  std::chrono::steady_clock::time_point last_change_ = std::chrono::steady_clock::now();
};

}  // namespace cubinet
