#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <set>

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
    if (claimed_.insert(key).second)
      return {this, [this, key](const void* /*claims*/) { End(key); }};
    while (claimed_.contains(key) && !cancelled()) ended_.WaitFor(mutex_, kCancelCheck);
    return nullptr;
  }

 private:
  void End(const Digest& key) {
    const MutexLock lock(mutex_);
    claimed_.erase(key);
    ended_.SignalAll();
  }

  Mutex mutex_;
  std::set<Digest> claimed_ ABSL_GUARDED_BY(mutex_);
  CondVar ended_;
};

}  // namespace cubinet
