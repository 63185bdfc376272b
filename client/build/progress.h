#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>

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

  std::string TimeLeft(Clock::time_point now);

  const size_t total_;
  const bool on_terminal_;
  std::mutex mutex_;
  size_t done_ = 0;
  size_t compiled_ = 0;
  size_t failed_ = 0;
  bool line_is_dirty_ = false;
  Clock::time_point next_line_;
  // When earlier lines were shown, and how many were done then.
  std::deque<std::pair<Clock::time_point, size_t>> samples_;
};

}  // namespace cubinet
