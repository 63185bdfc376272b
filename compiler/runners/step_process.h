#pragma once

#include <optional>

#include "compiler/job/step.h"
#include "compiler/runners/watch.h"

namespace cubinet {

// The running program of a step. Destroying this kills it.
class StepProcess {
 public:
  static absl::StatusOr<StepProcess> Start(WorkerProcess& worker, const StepJob& step,
                                           const JobLimits& limits);

  // Answers its calls. Gives its wait status once it has ended, or nothing once it has obeyed an
  // answer that told it to pause.
  absl::StatusOr<std::optional<int>> Serve(const StepAnswerer& answer, Watch& watch);
  // For one that has ended. Internal if it has crashed.
  absl::StatusOr<StepResult> Result(int wait_status, absl::string_view tool,
                                    const JobLimits& limits) const;

  // The worker's system must allow it, and a fork would lack all threads but one.
  bool MayPause() const;
  // For a paused one, which stays as it is: a copy that goes on. Any thread may call this.
  absl::StatusOr<StepProcess> Fork(WorkerProcess& worker) const;

  bool has_ended() const { return WaitUntilReadable(process_.status.get(), 0); }
  // Its memory, and what it has printed.
  uint64_t HeldBytes() const;

 private:
  JobProcess process_;
  Fd socket_;
  Fd out_;
  Fd err_;
};

// Runs a step that never pauses from its start to its end.
absl::StatusOr<StepResult> Supervise(WorkerProcess& worker, const StepJob& step,
                                     const JobContext& context, const JobLimits& limits);

}  // namespace cubinet
