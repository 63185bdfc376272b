#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "compiler/runners/paused_front_ends.h"

namespace cubinet {

struct FrontEndResult {
  StepResult outcome;
  // By their paths.
  std::map<std::string, Fd> written;
};

// Runs cicc and cudafe++, so that sources which start with the same headers have them read once.
//
// A front end is paused where the headers end, and a fork of it reads on. A later text with the
// same start gets another fork. That is exact: the paused process has seen nothing but its
// arguments, that start, and answers that the later job gives too. So that sources can start alike,
// a front end always gets the neutral form of its input, whether or not it is ever paused.
//
// The neutral form has two guards, after either of which the job runs in its plain form. A tool
// must first give the same result both ways for a small text. And no placeholder may show in the
// result. Thread-safe.
class FrontEnds {
 public:
  FrontEnds(const JobLimits& limits, PausedFrontEnds& paused) : limits_(limits), paused_(paused) {}

  // As Supervise(). With CacheUse::kNever, one process reads all of the text.
  absl::StatusOr<FrontEndResult> Run(WorkerProcess& worker, const FrontEndJob& job,
                                     const JobContext& context);

  uint64_t plain_runs() const { return plain_runs_; }

 private:
  class Attempt;

  absl::StatusOr<bool> TakesNeutralForm(WorkerProcess& worker, const FrontEndJob& job,
                                        const Digest& setting, const JobContext& context);

  const JobLimits limits_;
  PausedFrontEnds& paused_;
  std::atomic<uint64_t> plain_runs_ = 0;
  Mutex mutex_;
  // The digest of each tool and neutral arguments that have passed the trial.
  std::set<Digest> tried_settings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
