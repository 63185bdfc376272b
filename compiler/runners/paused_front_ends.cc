#include "compiler/runners/paused_front_ends.h"

#include <algorithm>

namespace cubinet {
namespace {

constexpr std::chrono::minutes kMaxIdle{10};
// A build comes back to each of its targets in turn. If those do not all fit, it is better to keep
// some than to have each push out the one that is needed next.
constexpr std::chrono::minutes kProtected{2};
constexpr std::chrono::minutes kRestAfterFailedFork{10};
constexpr std::chrono::seconds kIdleCheck{10};
// Each takes six of the server's descriptors.
constexpr size_t kMaxEntries = 128;
constexpr size_t kMaxSeen = 100'000;

constexpr auto kAny = [](const auto& /*entry*/) { return true; };

}  // namespace

PausedFrontEnds::PausedFrontEnds(uint64_t budget_bytes)
    : budget_(budget_bytes), limit_(budget_bytes), ticker_(kIdleCheck, [this] { DropIdle(); }) {}

std::vector<bool> PausedFrontEnds::NoteSeen(const std::vector<Digest>& keys) {
  const MutexLock lock(mutex_);
  if (seen_.size() > kMaxSeen) seen_.clear();
  std::vector<bool> were_seen;
  were_seen.reserve(keys.size());
  for (const Digest& key : keys) were_seen.push_back(!seen_.insert(key).second);
  return were_seen;
}

std::vector<PausedFrontEnds::Paused> PausedFrontEnds::Find(const Digest& key) {
  const MutexLock lock(mutex_);
  std::vector<Paused> found;
  for (const Entry& entry : entries_) {
    if (entry.paused->key == key) found.push_back(entry.paused);
  }
  return found;
}

bool PausedFrontEnds::MakeRoomFor(const StepProcess& process, uint64_t input_bytes,
                                  bool is_proven) {
  if (!process.MayPause()) return false;
  const uint64_t bytes = input_bytes + process.HeldBytes();
  const MutexLock lock(mutex_);
  if (Clock::now() < next_pause_) return false;
  const auto may_go = [&](const Entry& entry) {
    return (is_proven && !entry.is_proven) || Clock::now() - entry.last_use > kProtected;
  };
  if (BytesOf(std::not_fn(may_go)) + bytes > limit_) return false;
  Shrink(limit_ - bytes, may_go);
  return true;
}

std::optional<StepProcess> PausedFrontEnds::Fork(const PausedFrontEnd& paused,
                                                 WorkerProcess& worker) {
  absl::StatusOr<StepProcess> fork = paused.process.Fork(worker);
  if (fork.ok()) return *std::move(fork);
  const MutexLock lock(mutex_);
  if (worker.was_given_up()) next_pause_ = Clock::now() + kRestAfterFailedFork;
  return std::nullopt;
}

std::optional<StepProcess> PausedFrontEnds::AddAndFork(PausedFrontEnd front_end, bool is_proven,
                                                       WorkerProcess& worker) {
  // With hidepid, /proc no longer shows it, and its forks could not be held to their limits.
  if (!front_end.process.MayPause()) {
    const MutexLock lock(mutex_);
    next_pause_ = Clock::now() + kRestAfterFailedFork;
    return std::nullopt;
  }
  front_end.bytes += front_end.process.HeldBytes();
  std::optional<StepProcess> fork = Fork(front_end, worker);
  if (!fork) return std::nullopt;
  const MutexLock lock(mutex_);
  ++counts_.pauses;
  entries_.push_back({std::make_shared<const PausedFrontEnd>(std::move(front_end)), is_proven});
  if (entries_.size() > kMaxEntries) entries_.pop_front();
  // Others may have taken the room meanwhile.
  Shrink(limit_, kAny);
  return fork;
}

std::optional<StepProcess> PausedFrontEnds::Resume(const Paused& paused, WorkerProcess& worker) {
  std::optional<StepProcess> fork = Fork(*paused, worker);
  const MutexLock lock(mutex_);
  const bool was_kept =
      std::erase_if(entries_, [&](const Entry& entry) { return entry.paused == paused; }) != 0;
  if (fork && was_kept) entries_.push_back({paused, /*is_proven=*/true});
  if (fork) ++counts_.resumes;
  return fork;
}

void PausedFrontEnds::YieldTo(uint64_t bytes_left_by_jobs) {
  const MutexLock lock(mutex_);
  limit_ = std::min(budget_, bytes_left_by_jobs);
  Shrink(limit_, kAny);
}

PausedFrontEnds::Counts PausedFrontEnds::counts() const {
  const MutexLock lock(mutex_);
  return {counts_.pauses, counts_.resumes, BytesOf(kAny)};
}

uint64_t PausedFrontEnds::BytesOf(const std::function<bool(const Entry&)>& counts) const {
  uint64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += counts(entry) ? entry.paused->bytes : 0;
  return bytes;
}

void PausedFrontEnds::Shrink(uint64_t limit, const std::function<bool(const Entry&)>& may_go) {
  uint64_t bytes = BytesOf(kAny);
  for (const bool proven : {false, true}) {
    for (auto entry = entries_.begin(); entry != entries_.end() && bytes > limit;) {
      const bool goes = entry->is_proven == proven && may_go(*entry);
      if (goes) bytes -= entry->paused->bytes;
      entry = goes ? entries_.erase(entry) : std::next(entry);
    }
  }
}

void PausedFrontEnds::DropIdle() {
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [](const Entry& entry) {
    return Clock::now() - entry.last_use > kMaxIdle || entry.paused->process.has_ended();
  });
}

}  // namespace cubinet
