#pragma once

#include <chrono>
#include <list>
#include <map>
#include <optional>

#include "compiler/job/job.h"
#include "compiler/runners/demand.h"
#include "core/base/mutex.h"

namespace cubinet {

// Decides which jobs run, within a number of slots and a memory budget.
//
// The most urgent job goes first, though never more than a few times in a row. Clients take turns,
// and a client's oldest request goes first. A job that is known to be long counts as older by its
// length, so that it does not run alone at the end of a build. A job starts once its estimated
// memory fits. If the running jobs outgrow the budget all the same, the least urgent and youngest
// is stopped and queued again.
//
// In a fleet, the job that is next in line is also offered to other nodes, one offer at a time.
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

  using Work = std::function<absl::Status(const JobContext&)>;
  // Does the work at a place that another node holds for it. After Unavailable it is done here.
  using WorkElsewhere = std::function<absl::Status()>;
  // Asks another node for a place. Null if it got none.
  using Offer = std::function<WorkElsewhere()>;
  using JobOffer = std::function<WorkElsewhere(const Job&, const JobContext&, JobResult&)>;

  // `slots` of 0 means one for each core that this process may use. A job that runs alone is not
  // held to the budget here; its own limit must do that.
  Scheduler(JobRunner& next, uint32_t slots, uint64_t memory_bytes);

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;
  // The same for other work. `work` is called again if it was stopped to free memory.
  absl::Status RunInTurn(const Demand& demand, const JobContext& context, const Work& work,
                         Offer offer = nullptr);
  // For another node's work. Nothing if it would have to wait, and Cancelled if it was stopped.
  std::optional<absl::Status> RunIfFree(const Demand& demand, const JobContext& context,
                                        const Work& work);
  // Call these before any job comes.
  void OfferJobsWith(JobOffer offer) { job_offer_ = std::move(offer); }
  // It is told how much of the budget the running jobs leave, whenever that is measured.
  void ReportSpareMemoryTo(std::function<void(uint64_t)> report) {
    report_spare_ = std::move(report);
  }

  Load load() const;
  uint32_t slots() const { return slots_; }

 private:
  struct Ticket;

  // Waits for the job's turn, here or elsewhere. False if it was cancelled meanwhile.
  bool Enter(Ticket& ticket);
  // The mutex is released meanwhile.
  void MakeOffer(Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunAdmitted(Ticket& ticket, const Work& work);
  void Leave(Ticket& ticket, bool finished);
  void OnMemory(Ticket& ticket, uint64_t bytes);
  // Whether its memory does. It notes that memory in the ticket.
  bool Fits(Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TakeFromQueue(Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Null if none waits or, with `to_offer`, none that may run elsewhere.
  Ticket* Next(bool to_offer) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  JobRunner& next_;
  const uint32_t slots_;
  const uint64_t budget_;
  JobOffer job_offer_;
  std::function<void(uint64_t)> report_spare_ = [](uint64_t) {};

  mutable Mutex mutex_;
  Estimates peak_bytes_ ABSL_GUARDED_BY(mutex_);
  Estimates microseconds_ ABSL_GUARDED_BY(mutex_);
  std::list<Ticket*> waiting_ ABSL_GUARDED_BY(mutex_);
  // Oldest first.
  std::list<Ticket*> running_ ABSL_GUARDED_BY(mutex_);
  // The one of `waiting_` that makes the next offer, and when.
  Ticket* offering_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::chrono::steady_clock::time_point next_offer_ ABSL_GUARDED_BY(mutex_);
  // Counts arrivals and admissions.
  uint64_t clock_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, uint64_t> last_admission_ ABSL_GUARDED_BY(mutex_);
  // Admissions in a row that passed a less urgent job.
  int overtakes_ ABSL_GUARDED_BY(mutex_) = 0;
  Load totals_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
