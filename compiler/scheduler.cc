#include "compiler/scheduler.h"

#include <sched.h>

#include <chrono>

#include "absl/cleanup/cleanup.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kCancelCheck{100};

uint32_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

Scheduler::Scheduler(JobRunner& next, uint32_t slots)
    : next_(next), slots_(slots != 0 ? slots : UsableCores()) {}

void Scheduler::WakeFirst() {
  if (!waiting_.empty()) waiting_.begin()->second->notify_one();
}

bool Scheduler::Enter(const JobContext& context) {
  std::condition_variable turn;
  std::unique_lock lock(mutex_);
  const auto place = waiting_.emplace(context.order, &turn);
  while (!context.cancelled() && (running_ == slots_ || place != waiting_.begin())) {
    turn.wait_for(lock, kCancelCheck);
  }
  waiting_.erase(place);
  const bool admitted = !context.cancelled();
  if (admitted) ++running_;
  WakeFirst();
  return admitted;
}

absl::StatusOr<JobResult> Scheduler::Run(const Job& job, const JobContext& context) {
  if (!Enter(context)) return absl::CancelledError("nobody waits for this compile");
  const absl::Cleanup leave = [this] {
    const std::scoped_lock lock(mutex_);
    --running_;
    WakeFirst();
  };
  return next_.Run(job, context);
}

Scheduler::Load Scheduler::load() const {
  const std::scoped_lock lock(mutex_);
  return {running_, waiting_.size()};
}

}  // namespace cubinet
