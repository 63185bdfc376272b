#pragma once

#include "compiler/runners/front_ends.h"

namespace cubinet {

// Runs a job of Stage::kCicc in the worker of its toolchain. cicc sees no file but its input.
absl::StatusOr<JobResult> RunCiccJob(FrontEnds& front_ends, WorkerProcess& worker, const Job& job,
                                     const JobContext& context);

}  // namespace cubinet
