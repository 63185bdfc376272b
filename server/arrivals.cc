#include "server/arrivals.h"

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>

namespace cubinet {
namespace {

// Even loopback brings only tens of megabytes in this time. A read that takes longer is slow.
constexpr std::chrono::milliseconds kTick{25};
constexpr std::chrono::seconds kQuietTime{2};
constexpr uint64_t kAllowancePerTick = uint64_t{1} << 20;

uint64_t HeapBytes() {
  // glibc 2.33 has these counts in 64 bits. The portable build's may be older, and has them in 32.
  struct Counts {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
  };
  static const auto wide = reinterpret_cast<Counts (*)()>(dlsym(RTLD_NEXT, "mallinfo2"));
  if (wide != nullptr) {
    const Counts heap = wide();
    return heap.uordblks + heap.hblkhd;
  }
  static const auto narrow = reinterpret_cast<struct mallinfo (*)()>(dlsym(RTLD_NEXT, "mallinfo"));
  const struct mallinfo heap = narrow();
  return uint64_t{static_cast<uint32_t>(heap.uordblks)} + static_cast<uint32_t>(heap.hblkhd);
}

}  // namespace

Arrivals::Arrivals(uint64_t bytes)
    : limit_(bytes), usual_heap_(HeapBytes()), watchdog_(kTick, [this] { CutOffIfTooMuch(); }) {}

bool Arrivals::Watch(const std::function<bool()>& read, const std::function<void()>& cancel) {
  const MutexLock lock(mutex_);
  const auto watched = reads_.insert(reads_.end(), {std::chrono::steady_clock::now(), cancel});
  bool done = false;
  {
    const MutexUnlock unlock(mutex_);
    done = read();
  }
  reads_.erase(watched);
  return done;
}

// It cancels under the lock, which keeps Watch() from returning and so keeps `cancel` alive.
void Arrivals::CutOffIfTooMuch() {
  const MutexLock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  const auto is_slow = [&](const Read& read) { return now - read.start > kTick; };
  if (reads_.empty() || !is_slow(reads_.front())) {
    // A flood has gaps, and what it holds in one of them must not come to count as usual.
    if (now - last_measured_ < kQuietTime) return;
    usual_heap_ = HeapBytes();
    last_measured_ = now;
    return;
  }
  const uint64_t heap = HeapBytes();
  last_measured_ = now;
  usual_heap_ = std::min(usual_heap_, heap);
  if (heap - usual_heap_ <= limit_) return;
  // The oldest is spared, so that large messages get through one by one. Its own size is bounded,
  // unless its caller ignores the limit on a message.
  const bool spares_oldest = heap - usual_heap_ <= 2 * limit_;
  // If the growth is the store's and not the callers', it must not cut them off for ever.
  usual_heap_ += kAllowancePerTick;
  for (auto read = std::next(reads_.begin(), spares_oldest ? 1 : 0);
       read != reads_.end() && is_slow(*read); ++read) {
    read->cancel();
  }
}

}  // namespace cubinet
