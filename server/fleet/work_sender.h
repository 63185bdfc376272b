#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/runners/scheduler.h"
#include "server/fleet/proxy.h"
#include "server/plans/step_store.h"

namespace cubinet {

// Has other nodes run the jobs and steps that wait on this one. The request, its flight and its
// caching stay here, so each is still compiled once. Thread-safe.
class WorkSender {
 public:
  WorkSender(std::unique_ptr<Proxy> proxy, Cache& cache)
      : proxy_(std::move(proxy)), cache_(cache) {}

  // Each asks one node for a place, as the Scheduler wants it. The work then fills in the last
  // argument. All arguments must outlive the result.
  Scheduler::WorkElsewhere OfferJob(const Job& job, const JobContext& context, JobResult& result);
  Scheduler::WorkElsewhere OfferStep(const ReadyStep& ready, const Demand& demand,
                                     const JobContext& context, DoneStep& done);

  std::map<std::string, uint64_t> Counters() const;
  // Empty unless offers have failed lately.
  std::string Problem() const;

 private:
  using Clock = std::chrono::steady_clock;
  using ReadContent =
      std::function<absl::StatusOr<std::shared_ptr<const std::string>>(const Digest&)>;
  struct Answer {
    fleet::v1::Outcome outcome;
    std::vector<std::string> outputs;
  };

  // Nothing if the node is full, or none answers.
  std::optional<Conversation> FindPlace(const Demand& demand, const JobContext& context);
  // Internal for the tool's own fault, and Unavailable for all else.
  absl::StatusOr<Answer> Run(const Conversation& node, const FleetMessage& work,
                             const ReadContent& read, const JobContext& context);
  static absl::StatusOr<Answer> Exchange(const Conversation& node, const FleetMessage& work,
                                         const ReadContent& read, const JobContext& context);
  void NoteFailure(const absl::Status& status);

  const std::unique_ptr<Proxy> proxy_;
  Cache& cache_;
  std::atomic<uint64_t> sent_ = 0;
  std::atomic<uint64_t> returned_ = 0;
  mutable Mutex mutex_;
  Clock::time_point paused_until_ ABSL_GUARDED_BY(mutex_);
  // Of the last offer, and when that ended.
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point failed_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
