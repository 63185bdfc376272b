#pragma once

#include <map>
#include <optional>
#include <string>

#include "cache/cache.h"
#include "core/base/mutex.h"

namespace cubinet {

// Keeps the small inputs of recent compiles in memory. Each of CuPy's kernels brings the same
// thousand headers, and to unpack and verify those takes a third as long as to compile it.
class RecentInputs {
 public:
  explicit RecentInputs(Cache& cache) : cache_(cache) {}

  // As Cache::GetContent. Thread-safe.
  std::optional<std::string> Get(const Digest& digest);

 private:
  Cache& cache_;
  Mutex mutex_;
  std::map<Digest, std::string> kept_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubinet
