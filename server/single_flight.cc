#include "server/single_flight.h"

#include <atomic>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "proto/retry_after.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kCallerCheck{50};
constexpr std::chrono::milliseconds kMaxDelay{5000};

}  // namespace

struct SingleFlight::Flight {
  std::atomic<int> callers = 0;
  std::atomic<Priority> priority = Priority::kBatch;
  std::condition_variable changed;
  // Stage and target.
  std::vector<std::pair<std::string, std::string>> events;
  std::optional<Result> result;
};

SingleFlight::~SingleFlight() {
  std::unique_lock lock(mutex_);
  thread_ended_.wait(lock, [this] { return threads_ == 0; });
}

void SingleFlight::Forget(const Digest& key, const std::shared_ptr<Flight>& flight) {
  const auto found = flights_.find(key);
  if (found != flights_.end() && found->second == flight) flights_.erase(found);
}

void SingleFlight::Fly(const Digest& key, const std::shared_ptr<Flight>& flight, Work work) {
  Result result;
  try {
    result = work({[&] { return flight->callers == 0; }, [&] { return flight->priority.load(); },
                   [&](absl::string_view stage, absl::string_view target) {
                     const std::scoped_lock lock(mutex_);
                     flight->events.emplace_back(stage, target);
                     flight->changed.notify_all();
                   }});
  } catch (const std::exception& error) {
    // Out of threads or memory: this request fails, and the server goes on.
    result.artifact = absl::UnavailableError(error.what());
  }
  work = nullptr;
  const std::scoped_lock lock(mutex_);
  flight->result = std::move(result);
  flight->changed.notify_all();
  Forget(key, flight);
  const auto now = std::chrono::steady_clock::now();
  pace_ = (3 * pace_ + std::min(kMaxDelay, std::chrono::ceil<std::chrono::milliseconds>(
                                               now - std::exchange(last_end_, now)))) /
          4;
  --threads_;
  thread_ended_.notify_all();
}

Result SingleFlight::Join(const Digest& key, const Caller& caller, Work work) {
  std::unique_lock lock(mutex_);
  const bool starts = !flights_.contains(key);
  if (starts &&
      flights_.size() >= limit_ - (caller.priority == Priority::kBatch ? limit_ / 4 : 0)) {
    return {.artifact = Busy("the server's queue is full", std::max(pace_, kCallerCheck))};
  }
  const std::shared_ptr<Flight> flight = starts ? std::make_shared<Flight>() : flights_[key];
  ++flight->callers;
  flight->priority = std::max(flight->priority.load(), caller.priority);
  if (starts) {
    try {
      std::thread(&SingleFlight::Fly, this, key, flight, std::move(work)).detach();
    } catch (const std::system_error& error) {
      return {.artifact = absl::UnavailableError(error.what())};
    }
    flights_[key] = flight;
    ++threads_;
  }

  for (size_t told = 0; !flight->result || told < flight->events.size();) {
    if (told == flight->events.size()) flight->changed.wait_for(lock, kCallerCheck);
    const std::vector events(flight->events.begin() + static_cast<ptrdiff_t>(told),
                             flight->events.end());
    told = flight->events.size();
    lock.unlock();
    for (const auto& [stage, target] : events) {
      if (caller.progress) caller.progress(stage, target);
    }
    const bool gone = caller.gone();
    lock.lock();
    if (!gone) continue;
    // A later caller must start afresh rather than join work that is being stopped.
    if (--flight->callers == 0) Forget(key, flight);
    return {.artifact = absl::CancelledError("the caller has gone")};
  }
  lock.unlock();
  Result result = flight->result.value_or(Result());
  result.hit = result.artifact.ok() && (result.hit || !starts);
  return result;
}

uint64_t SingleFlight::waiting() const {
  const std::scoped_lock lock(mutex_);
  uint64_t count = 0;
  for (const auto& [key, flight] : flights_) count += flight->callers;
  return count;
}

}  // namespace cubinet
