#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>

#include "cache/cache.h"
#include "core/base/fd.h"

namespace cubinet {

// Keeps the content that steps have used last as files in memory, with the time 0. They are sealed,
// so no step can change what another gets, and the data folder need not allow executing.
// Thread-safe.
class SealedFiles {
 public:
  // It also takes no more than an eighth of the descriptors that this process may have.
  SealedFiles(Cache& cache, uint64_t max_bytes) : cache_(cache), max_bytes_(max_bytes) {}

  // NotFound if the cache does not have it.
  absl::StatusOr<std::shared_ptr<const Fd>> Open(const Digest& digest);

 private:
  struct Kept {
    Digest digest;
    uint64_t size = 0;
    std::shared_ptr<const Fd> file;
  };

  std::shared_ptr<const Fd> Find(const Digest& digest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Cache& cache_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  // Newest first.
  std::list<Kept> kept_ ABSL_GUARDED_BY(mutex_);
  std::map<Digest, std::list<Kept>::iterator> places_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Steps that start together load a file once.
  std::set<Digest> loading_ ABSL_GUARDED_BY(mutex_);
  CondVar loaded_;
};

// NotFound if the cache does not have it.
absl::StatusOr<std::string> LoadInput(Cache& cache, const Digest& digest);
// The same as a file for one use, not sealed, with that time.
absl::StatusOr<Fd> LoadAsFile(Cache& cache, const Digest& digest, int64_t mtime = 0);

}  // namespace cubinet
