#pragma once

#include "compiler/job/job.h"
#include "compiler/stages/stage_runner.h"
#include "cubinet/artifact.h"

namespace cubinet {

struct PipelineResult {
  // Without its key.
  Result result;
  // The targets for which a tool was started.
  int targets_compiled = 0;
};

// Compiles a normalized request, its targets in parallel. Knows nothing of caches: those wrap
// `runner`.
PipelineResult RunPipeline(const Request& request, JobRunner& runner, const JobContext& context,
                           const ProgressCallback& progress);

}  // namespace cubinet
