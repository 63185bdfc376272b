#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "compiler/job/job.h"
#include "core/base/mutex.h"

namespace cubinet {

// Speeds up NVRTC jobs that share their leading #includes, with the same result as without.
//
// A precompiled header is keyed by the content of those lines, of all the request's headers and of
// the options. It costs two compiles to make, so it is made only for the third slow job with its
// key, or when many with its key are waiting. Headers that warn get none, because their warnings
// would vanish. They live in memory alone, and the least recently used goes when they pass the
// budget.
class PrecompiledHeaders : public JobRunner {
 public:
  struct Counts {
    uint64_t built = 0;
    uint64_t used = 0;
    uint64_t bytes = 0;
  };

  PrecompiledHeaders(JobRunner& next, uint64_t budget_bytes) : next_(next), budget_(budget_bytes) {}

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;
  // Goes before a queue that leads here, to tell which jobs are coming.
  class QueueCounter : public JobRunner {
   public:
    QueueCounter(JobRunner& queue, PrecompiledHeaders& headers)
        : queue_(queue), headers_(headers) {}
    absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;

   private:
    JobRunner& queue_;
    PrecompiledHeaders& headers_;
  };

  Counts counts() const;

 private:
  struct Entry {
    uint64_t last_use = 0;
    int sightings = 0;
    bool slow = false;
    // One was made for waiting jobs, and was not worth keeping.
    bool quick = false;
    // One is being built, or none can be.
    bool claimed = false;
    // The job that made the precompiled header.
    std::shared_ptr<const JobResult> built;
  };

  // Empty for a job that can have no precompiled header.
  std::string PrefixOf(const Job& job, const JobContext& context) const;
  std::shared_ptr<const JobResult> FindOrBuild(const Digest& key, const Job& job,
                                               const std::string& prefix,
                                               const JobContext& context);
  void CountComing(const Digest& key, int change);
  void Evict() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  JobRunner& next_;
  const uint64_t budget_;
  mutable Mutex mutex_;
  std::map<Digest, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // Jobs that wait or run.
  std::map<Digest, int> coming_ ABSL_GUARDED_BY(mutex_);
  uint64_t clock_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t built_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cubinet
