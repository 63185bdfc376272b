#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/runners/paused_front_ends.h"
#include "compiler/runners/split_source.h"

namespace cubinet {

// Runs jobs of Stage::kPreprocess, so that sources with the same leading #includes have them read
// once, as FrontEnds does for cicc. That also holds for variants that differ in macros of which the
// headers know nothing.
//
// A source runs in its split form whenever it has one, paused or not, so that its text never
// depends on other jobs. If that form fails or prints anything, the job runs as it is. Thread-safe.
class Preprocessors {
 public:
  Preprocessors(const JobLimits& limits, PausedFrontEnds& paused)
      : limits_(limits), paused_(paused) {}

  // As Supervise(). With CacheUse::kNever, one process reads all, and no macro moves.
  absl::StatusOr<JobResult> Run(WorkerProcess& worker, const Job& job, const JobContext& context);

 private:
  class Attempt;

  // Those of the source's movable macros that its headers are not known to touch.
  std::set<std::string> MacrosToMove(const SplitSource& source, const Digest& headers);
  void NoteTouched(const Digest& headers, std::set<std::string> macros);

  const JobLimits limits_;
  PausedFrontEnds& paused_;
  Mutex mutex_;
  // By the digest of the headers and of the lines that include them.
  std::map<Digest, std::set<std::string>> touched_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
