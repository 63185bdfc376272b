#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "core/base/mutex.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Keeps the small results of the last second's hits in memory. The machines of a fleet start
// together and ask for the same kernels, and reading and verifying one takes a third of a hit.
// After that second the store is asked again, so it still sees what is in use. Thread-safe.
class RecentResults {
 public:
  std::optional<Result> Find(const Digest& key);
  // For a result with an artifact.
  void Add(const Digest& key, const Result& result);

 private:
  Mutex mutex_;
  std::map<Digest, std::shared_ptr<const Result>> kept_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::chrono::steady_clock::time_point expiry_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
