#pragma once

#include <algorithm>
#include <chrono>

namespace cubinet {

// While it lives, all that this thread asks of a server must be done within `timeout`, however many
// calls and attempts that takes. Within an earlier one it cannot give more time.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Deadline(std::chrono::seconds timeout) : outer_(End()) {
    constexpr std::chrono::seconds kNever = std::chrono::years(100);
    End() = std::min(outer_, Clock::now() + std::min(timeout, kNever));
  }
  ~Deadline() { End() = outer_; }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  // Negative once the time is up.
  static Clock::duration TimeLeft() { return End() - Clock::now(); }

 private:
  static Clock::time_point& End() {
    thread_local Clock::time_point end = Clock::time_point::max();
    return end;
  }

  const Clock::time_point outer_;
};

}  // namespace cubinet
