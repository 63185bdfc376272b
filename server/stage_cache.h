#pragma once

#include <atomic>
#include <mutex>

#include "cache/cache.h"
#include "compiler/job.h"

namespace cubinet {

// Caches the accepted result of each job, so that an edit reruns only the stages that it reaches.
//
// A job's headers are not all in its key: a client sends many more than a compile reads. The key
// leads to the traces of recent runs (the headers read, and the look-ups that failed), and a result
// is stored under the job's key together with its trace and the content of the headers in it.
class StageCache : public JobRunner {
 public:
  StageCache(JobRunner& next, Cache& cache) : next_(next), cache_(cache) {}

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;

  uint64_t hits() const { return hits_; }

 private:
  std::optional<JobResult> Find(const Digest& key, const Job& job);
  void Remember(const Digest& key, const Job& job, JobResult result);

  JobRunner& next_;
  Cache& cache_;
  std::mutex traces_mutex_;
  std::atomic<uint64_t> hits_ = 0;
};

}  // namespace cubinet
