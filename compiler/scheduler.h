#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "compiler/job.h"

namespace cubinet {

// Lets a fixed number of jobs run at once. The oldest request goes first, so that one which has
// begun is finished before the next begins.
class Scheduler : public JobRunner {
 public:
  struct Load {
    uint64_t running = 0;
    uint64_t queued = 0;
  };

  // `slots` of 0 means one for each core that this process may use.
  Scheduler(JobRunner& next, uint32_t slots);

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;
  Load load() const;

 private:
  bool Enter(const JobContext& context);
  void WakeFirst();

  JobRunner& next_;
  const uint32_t slots_;
  mutable std::mutex mutex_;
  uint32_t running_ = 0;
  std::multimap<uint64_t, std::condition_variable*> waiting_;
};

}  // namespace cubinet
