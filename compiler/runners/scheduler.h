#pragma once

#include <list>
#include <map>

#include "compiler/job/job.h"
#include "compiler/runners/job_memory.h"
#include "core/base/mutex.h"

namespace cubinet {

// Decides which jobs run, within a number of slots and a memory budget.
//
// The most urgent job goes first, though never more than a few times in a row. Clients take turns,
// and a client's oldest request goes first. A job starts once its estimated memory fits. If the
// running jobs outgrow the budget all the same, the least urgent and youngest is stopped and queued
// again.
class Scheduler : public JobRunner {
 public:
  struct Load {
    uint64_t running = 0;
    uint64_t queued = 0;
    uint64_t memory_bytes = 0;
    // Since the start.
    uint64_t requeued = 0;
    uint64_t queue_microseconds = 0;
    std::map<std::string, uint64_t> run_microseconds;
  };

  // `slots` of 0 means one for each core that this process may use. A job that runs alone is not
  // held to the budget here; its own limit must do that.
  Scheduler(JobRunner& next, uint32_t slots, uint64_t memory_bytes);

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;
  // The same for other work. `work` is called again if it was stopped to free memory.
  absl::Status RunInTurn(const Demand& demand, const JobContext& context,
                         const std::function<absl::Status(const JobContext&)>& work);
  Load load() const;
  uint32_t slots() const { return slots_; }

 private:
  struct Ticket;

  // Waits for the job's turn. False if it was cancelled meanwhile.
  bool Enter(Ticket& ticket);
  void Leave(Ticket& ticket, bool finished);
  void OnMemory(Ticket& ticket, uint64_t bytes);
  void Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Ticket& Next() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  JobRunner& next_;
  const uint32_t slots_;
  const uint64_t budget_;

  mutable Mutex mutex_;
  MemoryEstimates estimates_ ABSL_GUARDED_BY(mutex_);
  std::list<Ticket*> waiting_ ABSL_GUARDED_BY(mutex_);
  // Oldest first.
  std::list<Ticket*> running_ ABSL_GUARDED_BY(mutex_);
  // Counts arrivals and admissions.
  uint64_t clock_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, uint64_t> last_admission_ ABSL_GUARDED_BY(mutex_);
  // Admissions in a row that passed a less urgent job.
  int overtakes_ ABSL_GUARDED_BY(mutex_) = 0;
  Load totals_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
