#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "core/base/mutex.h"
#include "cubinet/digest.h"

namespace cubinet {

// Lets threads that reach one piece of work at the same time do it once. Thread-safe.
class Claims {
 public:
  // Null, after a wait, if another has been doing it. Otherwise the others wait for as long as the
  // result lives.
  std::shared_ptr<const void> ClaimOrAwait(const Digest& key,
                                           const std::function<bool()>& cancelled) {
    constexpr std::chrono::milliseconds kCancelCheck{100};
    const MutexLock lock(mutex_);
    ++calls_;
    const auto [claim, is_ours] = claimed_.emplace(key, calls_);
    if (is_ours) return {this, [this, key](const void* /*claims*/) { End(key); }};
    const uint64_t awaited = claim->second;
    while (claimed_.contains(key) && claimed_[key] == awaited && !cancelled())
      ended_.WaitFor(mutex_, kCancelCheck);
    return nullptr;
  }

 private:
  void End(const Digest& key) {
    const MutexLock lock(mutex_);
    claimed_.erase(key);
    ended_.SignalAll();
  }

  Mutex mutex_;
  uint64_t calls_ ABSL_GUARDED_BY(mutex_) = 0;
  // Each with the number of the call that made it.
  std::map<Digest, uint64_t> claimed_ ABSL_GUARDED_BY(mutex_);
  CondVar ended_;
};

}  // namespace cubinet
