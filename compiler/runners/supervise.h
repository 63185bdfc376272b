#pragma once

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "compiler/runners/watch.h"

namespace cubinet {

// Runs one job in a process of `worker` and holds it to the limits. Tells a refused input from a
// crash (Internal), and kills the process if the context is cancelled.
absl::StatusOr<JobResult> Supervise(WorkerProcess& worker, const Job& job,
                                    const JobContext& context, const JobLimits& limits);

}  // namespace cubinet
