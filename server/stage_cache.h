#pragma once

#include <atomic>
#include <functional>

#include "cache/cache.h"
#include "compiler/job/job.h"
#include "core/base/mutex.h"
#include "core/types/claims.h"
#include "server/code_digests.h"

namespace cubinet {

// Caches the accepted result of each job, so that an edit reruns only the stages that it reaches.
//
// A job's headers are not all in its key: a client sends many more than a compile reads. The key
// leads to the traces of recent runs (the headers read, and the look-ups that failed), and a result
// is stored under the job's key together with its trace and the content of the headers in it.
// Where the log quotes no source, that content is taken without its comments.
class StageCache : public JobRunner {
 public:
  using DigestOfFile = std::function<Digest(const File&)>;

  StageCache(JobRunner& next, Cache& cache) : next_(next), cache_(cache) {}

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;

  uint64_t hits() const { return hits_; }

 private:
  std::optional<JobResult> Find(const Digest& key, const Job& job, const DigestOfFile& digest_of);
  void Remember(const Digest& key, const Job& job, const DigestOfFile& digest_of, JobResult result);

  JobRunner& next_;
  Cache& cache_;
  CodeDigests code_digests_;
  Claims claims_;
  // Held while a list of traces in the store is read, changed and written back.
  Mutex traces_mutex_;
  std::atomic<uint64_t> hits_ = 0;
};

}  // namespace cubinet
