#include "server/read_turns.h"

#include "absl/cleanup/cleanup.h"

namespace cubinet {
namespace {

constexpr size_t kMaxTurns = 4;
// An honest request comes together with its call, and is read at once.
constexpr std::chrono::milliseconds kLongestTurn{100};

}  // namespace

absl::Status ReadTurns::Read(const std::function<absl::Status()>& read,
                             const std::function<void()>& cancel) {
  const MutexLock lock(mutex_);
  while (turns_.size() >= kMaxTurns) {
    for (const Turn& turn : turns_) {
      // Under the lock, its Read() cannot return, and so its `cancel` lives.
      if (std::chrono::steady_clock::now() - turn.start > kLongestTurn) turn.cancel();
    }
    ended_.WaitFor(mutex_, kLongestTurn);
  }
  const auto turn = turns_.insert(turns_.end(), {std::chrono::steady_clock::now(), cancel});
  const absl::Cleanup end = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    turns_.erase(turn);
    ended_.SignalAll();
  };
  const MutexUnlock unlock(mutex_);
  return read();
}

}  // namespace cubinet
