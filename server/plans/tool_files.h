#pragma once

#include <list>
#include <memory>

#include "cache/cache.h"
#include "core/base/fd.h"

namespace cubinet {

// Keeps the programs and libraries that steps have used last as files in memory. They are sealed,
// so no step can change what another runs, and the data folder need not allow executing.
// Thread-safe.
class ToolFiles {
 public:
  explicit ToolFiles(Cache& cache) : cache_(cache) {}

  // NotFound if the cache does not have it.
  absl::StatusOr<std::shared_ptr<const Fd>> Open(const Digest& digest);

 private:
  struct Kept {
    Digest digest;
    uint64_t size = 0;
    std::shared_ptr<const Fd> file;
  };

  std::shared_ptr<const Fd> Find(const Digest& digest);

  Cache& cache_;
  // Steps that start together then load a file once.
  Mutex loading_;
  Mutex mutex_;
  // Newest first.
  std::list<Kept> kept_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubinet
