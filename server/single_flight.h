#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "compiler/stages/stage_runner.h"
#include "core/base/mutex.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Someone who waits for a result. The callbacks are called on that caller's own thread.
struct Caller {
  std::function<bool()> gone = [] { return false; };
  ProgressCallback progress;
  Priority priority = Priority::kNormal;
  std::string client;
};

// Lets callers who ask for one key at the same time share one piece of work. It runs on a thread of
// its own, so it outlives the caller who started it, and is told to stop when the last one has
// gone.
class SingleFlight {
 public:
  // The callers as one: gone once all are, and as urgent as the most urgent.
  struct Waiters {
    std::function<bool()> gone;
    std::function<Priority()> priority;
    ProgressCallback progress;
  };
  using Work = std::function<Result(const Waiters&)>;

  // Past `limit` pieces of work, new ones are refused as Busy. Batches leave a quarter to others.
  explicit SingleFlight(uint32_t limit) : limit_(limit) {}
  // Waits for all work to end.
  ~SingleFlight();

  // Runs `work` unless the key is in flight. Only the caller who started it can get a miss.
  Result Join(const Digest& key, const Caller& caller, Work work);

  // Callers who wait now.
  uint64_t waiting() const;

 private:
  // One piece of work that is under way, and its callers.
  struct Flight;

  bool HasRoom(Priority priority) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunWork(const Digest& key, const std::shared_ptr<Flight>& flight, Work work);
  // Passes the flight's progress on until it is done. False if the caller has gone before that.
  // The mutex is released meanwhile.
  bool AwaitDone(Flight& flight, const Caller& caller) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Forget(const Digest& key, const std::shared_ptr<Flight>& flight)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint64_t limit_;
  mutable Mutex mutex_;
  // A running mean of the time between the ends of two pieces. That is how soon a place in the
  // queue comes free, and so how long a caller who is refused is told to wait.
  std::chrono::milliseconds mean_gap_ ABSL_GUARDED_BY(mutex_){100};
  std::chrono::steady_clock::time_point last_end_ ABSL_GUARDED_BY(mutex_) =
      std::chrono::steady_clock::now();
  std::map<Digest, std::shared_ptr<Flight>> flights_ ABSL_GUARDED_BY(mutex_);
  // Work that all callers have left is no longer in `flights_`, but its thread may still run.
  int threads_ ABSL_GUARDED_BY(mutex_) = 0;
  CondVar thread_ended_;
};

}  // namespace cubinet
