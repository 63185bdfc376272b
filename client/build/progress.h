#pragma once

#include <chrono>
#include <deque>
#include <string>

#include "core/base/mutex.h"

namespace cubinet {

// Erases the terminal's current line.
inline constexpr const char* kClearLine = "\r\033[K";

// Tells on stderr how far a batch is and how long the rest will take: in one changing line on a
// terminal, and otherwise in a plain line now and then. Thread-safe.
class Progress {
 public:
  explicit Progress(size_t total);
  ~Progress() { Clear(); }

  void Count(bool compiled, bool failed);
  // Call before printing anything else.
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string TimeLeft(Clock::time_point now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t total_;
  const bool on_terminal_;
  Mutex mutex_;
  size_t done_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t compiled_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t failed_ ABSL_GUARDED_BY(mutex_) = 0;
  bool line_is_dirty_ ABSL_GUARDED_BY(mutex_) = false;
  Clock::time_point next_line_ ABSL_GUARDED_BY(mutex_);
  // When earlier lines were shown, and how many were done then.
  std::deque<std::pair<Clock::time_point, size_t>> samples_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
