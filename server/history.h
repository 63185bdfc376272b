#pragma once

#include <optional>

#include "cache/cache.h"
#include "compiler/job/job.h"
#include "core/base/mutex.h"
#include "proto/explanation.h"

namespace cubinet {

// The requests that were compiled, with their inputs: to run one again, and to explain a miss. It
// is part of the cache, and is evicted with it. Requests are normalized. Thread-safe.
class History {
 public:
  explicit History(Cache& cache) : cache_(cache) {}

  void Remember(const Digest& key, const Request& request, const JobContext& context);
  std::optional<StoredRequest> Find(const Digest& key);

  // Against the one that differs least, of those that came before `key` and resemble it.
  Explanation Explain(const Digest& key, const Request& request, const JobContext& context);

 private:
  Cache& cache_;
  // Serialises the reading and rewriting of the lists of keys, so that no compile is lost from one.
  Mutex lists_mutex_;
};

}  // namespace cubinet
