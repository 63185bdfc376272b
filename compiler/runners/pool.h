#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/job/job.h"
#include "compiler/runners/front_ends.h"
#include "compiler/runners/preprocessors.h"
#include "compiler/runners/supervise.h"
#include "compiler/sandbox/sandbox.h"
#include "core/base/mutex.h"

namespace cubinet {

// Runs each job in a fresh, confined process. Keeps one worker for each toolchain, one for LLVM
// and one for steps, and starts them again when they die or stop answering. Does not limit how many
// jobs run at once.
class WorkerPool : public JobRunner {
 public:
  WorkerPool(SandboxMode sandbox, const JobLimits& limits, uint64_t paused_bytes)
      : sandbox_(sandbox),
        limits_(limits),
        paused_(paused_bytes),
        front_ends_(limits, paused_),
        preprocessors_(limits, paused_) {}

  absl::StatusOr<JobResult> Run(const Job& job, const JobContext& context) override;

  // Aborted if its worker was lost. It has written to the caller's files, so only the caller can
  // start it over.
  absl::StatusOr<StepResult> RunStep(const StepJob& step, const JobContext& context);
  absl::StatusOr<FrontEndResult> RunFrontEnd(const FrontEndJob& job, const JobContext& context);

  PausedFrontEnds& paused() { return paused_; }
  const FrontEnds& front_ends() const { return front_ends_; }

  // Starts the toolchain's worker if need be, and returns the name of its sandbox.
  absl::StatusOr<std::string> Prepare(const Toolchain& toolchain);

  // The same for the worker of steps, which needs no toolchain.
  absl::StatusOr<std::string> PrepareForSteps();

  // Starts the LLVM worker if need be, and returns the digest of its libraries.
  absl::StatusOr<Digest> IdentifyLlvm();

  struct Replacements {
    uint64_t count = 0;
    std::chrono::steady_clock::time_point last;
  };
  // Of workers that had stopped answering, or had died under a job.
  Replacements replacements() const;

 private:
  // A slot has its own mutex, so that one worker's slow start does not hold up the others' jobs.
  struct Slot {
    Mutex mutex;
    std::shared_ptr<WorkerProcess> worker ABSL_GUARDED_BY(mutex);
    std::string program_stamps ABSL_GUARDED_BY(mutex);
  };

  Slot& SlotFor(const std::string& name);
  // `toolchain` is null for a worker that has none.
  absl::StatusOr<std::shared_ptr<WorkerProcess>> WorkerFor(const char* program,
                                                           const Toolchain* toolchain);
  // Calls `work` with that worker, and once more with a new one if that has died or was given up
  // meanwhile.
  template <typename Work>
  std::invoke_result_t<Work, WorkerProcess&> InWorker(const char* program,
                                                      const Toolchain* toolchain, Work work);
  absl::StatusOr<JobResult> RunNvidiaJob(WorkerProcess& worker, const Job& job,
                                         const JobContext& context);
  // `stamps` are those of the toolchain's programs, from before the worker was asked for.
  absl::StatusOr<JobResult> RunOnce(WorkerProcess& worker, const std::string& stamps,
                                    const Job& job, const JobContext& context);

  const SandboxMode sandbox_;
  const JobLimits limits_;
  PausedFrontEnds paused_;
  FrontEnds front_ends_;
  Preprocessors preprocessors_;
  mutable Mutex mutex_;
  std::map<std::string, Slot> slots_ ABSL_GUARDED_BY(mutex_);
  Replacements replacements_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
