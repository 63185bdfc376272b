#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <set>
#include <vector>

#include "compiler/runners/front_end_files.h"
#include "compiler/runners/step_process.h"
#include "core/base/mutex.h"
#include "core/base/ticker.h"

namespace cubinet {

// A front end that has read the start of a text, and waits to be forked.
struct PausedFrontEnd {
  // Of its tool, its arguments and that start.
  Digest key;
  std::vector<Exchange> exchanges;
  StepProcess process;
  // Of the files in memory that it has as its input. Once it is kept, of all that it holds.
  uint64_t bytes = 0;
  // For a preprocessor: which of the request's headers it has looked for, as a JobReport.
  std::string report;
};

// Keeps paused front ends within a budget of memory, and ends those that nobody has forked for ten
// minutes. One is *proven* once a second text has had its start, and a guess until then.
// Thread-safe.
class PausedFrontEnds {
 public:
  using Paused = std::shared_ptr<const PausedFrontEnd>;

  struct Counts {
    uint64_t pauses = 0;
    uint64_t resumes = 0;
    uint64_t bytes = 0;
  };

  explicit PausedFrontEnds(uint64_t budget_bytes);

  // For each key, whether it has been given before.
  std::vector<bool> NoteSeen(const std::vector<Digest>& keys);
  std::vector<Paused> Find(const Digest& key);

  // Whether a process is worth pausing and keeping, for which others may have gone.
  bool MakeRoomFor(const StepProcess& process, uint64_t input_bytes, bool is_proven);
  // Each gives a fork, or nothing if the paused one is lost. The first is for one that has just
  // paused, and keeps it.
  std::optional<StepProcess> AddAndFork(PausedFrontEnd front_end, bool is_proven,
                                        WorkerProcess& worker);
  std::optional<StepProcess> Resume(const Paused& paused, WorkerProcess& worker);

  // They take only the memory that running jobs leave.
  void YieldTo(uint64_t bytes_left_by_jobs);
  Counts counts() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Paused paused;
    bool is_proven = false;
    Clock::time_point last_use = Clock::now();
  };

  std::optional<StepProcess> Fork(const PausedFrontEnd& paused, WorkerProcess& worker);
  // Drops those that `may_go` allows, guesses first and the oldest first, until all fit in `limit`.
  void Shrink(uint64_t limit, const std::function<bool(const Entry&)>& may_go)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t BytesOf(const std::function<bool(const Entry&)>& counts) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropIdle();

  const uint64_t budget_;
  mutable Mutex mutex_;
  uint64_t limit_ ABSL_GUARDED_BY(mutex_);
  // The least recently used is first.
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::set<Digest> seen_ ABSL_GUARDED_BY(mutex_);
  // Nothing is paused before this, after the system has failed to fork.
  Clock::time_point next_pause_ ABSL_GUARDED_BY(mutex_);
  Counts counts_ ABSL_GUARDED_BY(mutex_);
  Ticker ticker_;
};

}  // namespace cubinet
