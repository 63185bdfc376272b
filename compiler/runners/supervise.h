#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "compiler/runners/worker_process.h"

namespace cubinet {

struct JobLimits {
  std::chrono::seconds time{600};
  // Resident memory.
  uint64_t memory_bytes = uint64_t{16} << 30;
  // Of the output, and of the log.
  uint64_t output_bytes = uint64_t{512} << 20;
  uint32_t niceness = 0;
};

// Runs one job or step in a process of `worker` and holds it to the limits. Tells a refused input
// from a crash (Internal), and kills the process if the context is cancelled.
absl::StatusOr<JobResult> Supervise(WorkerProcess& worker, const Job& job,
                                    const JobContext& context, const JobLimits& limits);
absl::StatusOr<StepResult> Supervise(WorkerProcess& worker, const StepJob& step,
                                     const JobContext& context, const JobLimits& limits);

}  // namespace cubinet
