#pragma once

#include <chrono>
#include <functional>
#include <list>

#include "core/base/mutex.h"
#include "core/base/ticker.h"

namespace cubinet {

// Bounds the memory of messages that are still arriving. gRPC buffers each one whole, does not tell
// its size before that, and enforces its own quota too slowly to keep up with a fast link. So this
// watches the heap while reads are slow, and cuts them off if it grows too far. Thread-safe.
class Arrivals {
 public:
  explicit Arrivals(uint64_t bytes);

  // Runs `read`, during which `cancel` may be called.
  bool Watch(const std::function<bool()>& read, const std::function<void()>& cancel);

 private:
  struct Read {
    std::chrono::steady_clock::time_point start;
    const std::function<void()>& cancel;
  };

  void CutOffIfTooMuch();

  const uint64_t limit_;
  Mutex mutex_;
  // Oldest first.
  std::list<Read> reads_ ABSL_GUARDED_BY(mutex_);
  // What the heap holds without slow reads.
  uint64_t usual_heap_ ABSL_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point last_measured_ ABSL_GUARDED_BY(mutex_);
  const Ticker watchdog_;
};

}  // namespace cubinet
