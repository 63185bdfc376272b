#include "server/single_flight.h"

#include <atomic>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "proto/retry_after.h"

namespace cubinet {
namespace {

// Nothing signals that a caller has gone, so a waiting caller asks this often.
constexpr std::chrono::milliseconds kCallerCheck{50};
constexpr std::chrono::milliseconds kMaxDelay{5000};

}  // namespace

struct SingleFlight::Flight {
  // A stage and its target.
  using Event = std::pair<std::string, std::string>;

  // These two change under the mutex, and the work reads them without it.
  std::atomic<int> callers = 0;
  std::atomic<Priority> priority = Priority::kBatch;
  CondVar changed;
  // All are kept, so that a caller who joins late hears of the earlier stages too.
  std::vector<Event> events ABSL_GUARDED_BY(&SingleFlight::mutex_);
  bool done ABSL_GUARDED_BY(&SingleFlight::mutex_) = false;
  // It never changes once `done` is set. It can be large, so callers copy it without the mutex.
  Result result;
  // They do that one at a time, or thousands of copies would be under way at once.
  Mutex copying;
};

SingleFlight::~SingleFlight() {
  const MutexLock lock(mutex_);
  while (threads_ != 0) thread_ended_.Wait(mutex_);
}

void SingleFlight::Forget(const Digest& key, const std::shared_ptr<Flight>& flight) {
  const auto found = flights_.find(key);
  // If all callers have left this flight, a newer one may have its key by now.
  if (found != flights_.end() && found->second == flight) flights_.erase(found);
}

void SingleFlight::RunWork(const Digest& key, const std::shared_ptr<Flight>& flight, Work work) {
  Result result;
  try {
    const Waiters waiters{.gone = [&] { return flight->callers == 0; },
                          .priority = [&] { return flight->priority.load(); },
                          .progress =
                              [&](absl::string_view stage, absl::string_view target) {
                                const MutexLock lock(mutex_);
                                flight->events.emplace_back(stage, target);
                                flight->changed.SignalAll();
                              }};
    result = work(waiters);
  } catch (const std::exception& error) {
    // Out of threads or memory: this request fails, and the server goes on.
    result.artifact = absl::UnavailableError(error.what());
  }
  // What the work has captured must be gone before the destructor can see this thread as ended.
  work = nullptr;
  const MutexLock lock(mutex_);
  flight->result = std::move(result);
  flight->done = true;
  flight->changed.SignalAll();
  Forget(key, flight);
  const auto now = std::chrono::steady_clock::now();
  const auto gap = std::chrono::ceil<std::chrono::milliseconds>(now - last_end_);
  last_end_ = now;
  mean_gap_ = (3 * mean_gap_ + std::min(kMaxDelay, gap)) / 4;
  --threads_;
  thread_ended_.SignalAll();
}

bool SingleFlight::HasRoom(Priority priority) const {
  const uint64_t reserved = priority == Priority::kBatch ? limit_ / 4 : 0;
  return flights_.size() < limit_ - reserved;
}

bool SingleFlight::AwaitDone(Flight& flight, const Caller& caller) {
  size_t told = 0;
  while (!flight.done || told < flight.events.size()) {
    if (told == flight.events.size()) flight.changed.WaitFor(mutex_, kCallerCheck);
    const std::vector<Flight::Event> events(flight.events.begin() + static_cast<ptrdiff_t>(told),
                                            flight.events.end());
    told = flight.events.size();
    // Progress is written to a client, and a slow one must hold up nobody else.
    const MutexUnlock unlock(mutex_);
    for (const auto& [stage, target] : events) {
      if (caller.progress) caller.progress(stage, target);
    }
    if (caller.gone()) return false;
  }
  return true;
}

Result SingleFlight::Join(const Digest& key, const Caller& caller, Work work) {
  std::shared_ptr<Flight> flight;
  bool starts = false;
  {
    const MutexLock lock(mutex_);
    starts = !flights_.contains(key);
    // Joining adds no work, so it is never refused.
    if (starts && !HasRoom(caller.priority))
      return {.artifact = Busy("the server's queue is full", std::max(mean_gap_, kCallerCheck))};
    flight = starts ? std::make_shared<Flight>() : flights_[key];
    // This comes before the thread starts, or the work would see no callers and stop.
    ++flight->callers;
    flight->priority = std::max(flight->priority.load(), caller.priority);
    if (starts) {
      try {
        std::thread(&SingleFlight::RunWork, this, key, flight, std::move(work)).detach();
      } catch (const std::system_error& error) {
        return {.artifact = absl::UnavailableError(error.what())};
      }
      flights_[key] = flight;
      ++threads_;
    }

    if (!AwaitDone(*flight, caller)) {
      --flight->callers;
      // A later caller must start afresh rather than join work that is being stopped.
      if (flight->callers == 0) Forget(key, flight);
      return {.artifact = absl::CancelledError("the caller has gone")};
    }
  }
  const MutexLock turn(flight->copying);
  Result result = flight->result;
  result.hit = result.artifact.ok() && (result.hit || !starts);
  return result;
}

uint64_t SingleFlight::waiting() const {
  const MutexLock lock(mutex_);
  uint64_t count = 0;
  for (const auto& [key, flight] : flights_) count += flight->callers;
  return count;
}

}  // namespace cubinet
