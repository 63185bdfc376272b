#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "compiler/stages/stage_runner.h"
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
  struct Flight;

  void Fly(const Digest& key, const std::shared_ptr<Flight>& flight, Work work);
  void Forget(const Digest& key, const std::shared_ptr<Flight>& flight);

  const uint64_t limit_;
  mutable std::mutex mutex_;
  // A running mean of the time between the ends of two pieces.
  std::chrono::milliseconds pace_{100};
  std::chrono::steady_clock::time_point last_end_ = std::chrono::steady_clock::now();
  std::map<Digest, std::shared_ptr<Flight>> flights_;
  int threads_ = 0;
  std::condition_variable thread_ended_;
};

}  // namespace cubinet
