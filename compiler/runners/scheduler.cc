#include "compiler/runners/scheduler.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "compiler/runners/machine.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kCancelCheck{100};
// After a refusal. bench/replay.py has the same figure.
constexpr std::chrono::milliseconds kOfferInterval{50};
constexpr uint64_t kLongMicroseconds = 2'000'000;
constexpr int kMaxOvertakes = 8;
constexpr uint64_t kRememberedClients = 4096;

}  // namespace

struct Scheduler::Ticket {
  const Demand& demand;
  const JobContext& context;
  // Null if it must run here.
  Offer offer;
  bool awaits_answer = false;
  WorkElsewhere elsewhere;
  uint64_t arrival = 0;
  // That of its request, less its length if it is long.
  int64_t order = 0;
  // What an earlier attempt showed that it needs.
  uint64_t floor = 0;
  uint64_t reserved = 0;
  uint64_t resident = 0;
  uint64_t peak = 0;
  bool admitted = false;
  std::atomic<bool> stopped = false;
  CondVar turn;
  std::chrono::steady_clock::time_point last_step = std::chrono::steady_clock::now();

  uint64_t MicrosecondsOfStep() {
    const auto now = std::chrono::steady_clock::now();
    return (now - std::exchange(last_step, now)) / std::chrono::microseconds(1);
  }
};

Scheduler::Scheduler(JobRunner& next, uint32_t slots, uint64_t memory_bytes)
    : next_(next), slots_(slots != 0 ? slots : UsableCores()), budget_(memory_bytes) {}

Scheduler::Ticket* Scheduler::Next(bool to_offer) const {
  // The least rank goes first: by urgency, then by whose turn it is, then by the request's age.
  using Rank = std::tuple<int, uint64_t, int64_t>;
  Ticket* next = nullptr;
  Rank least;
  for (Ticket* ticket : waiting_) {
    if (ticket->awaits_answer || (to_offer && !ticket->offer)) continue;
    const JobContext& context = ticket->context;
    const int urgency = overtakes_ < kMaxOvertakes ? static_cast<int>(context.priority()) : 0;
    const auto last = last_admission_.find(context.client);
    const uint64_t waits_since = last != last_admission_.end() ? last->second : ticket->arrival;
    const Rank rank{-urgency, waits_since, ticket->order};
    if (next != nullptr && rank >= least) continue;
    next = ticket;
    least = rank;
  }
  return next;
}

void Scheduler::TakeFromQueue(Ticket& ticket) {
  waiting_.remove(&ticket);
  if (offering_ == &ticket) offering_ = nullptr;
  const Priority priority = ticket.context.priority();
  const bool overtakes = std::ranges::any_of(
      waiting_, [&](const Ticket* other) { return other->context.priority() < priority; });
  overtakes_ = overtakes && overtakes_ < kMaxOvertakes ? overtakes_ + 1 : 0;
  last_admission_[ticket.context.client] = ++clock_;
  if (last_admission_.size() > 2 * kRememberedClients) {
    std::erase_if(last_admission_, [now = clock_](const auto& client) {
      return client.second + kRememberedClients < now;
    });
  }
  ticket.admitted = true;
  ticket.turn.Signal();
}

bool Scheduler::Fits(Ticket& ticket) {
  ticket.reserved =
      std::max(ticket.floor, peak_bytes_.Of(ticket.demand).value_or(ticket.demand.first_guess));
  uint64_t needed = ticket.reserved;
  for (const Ticket* other : running_) needed += std::max(other->reserved, other->resident);
  return running_.empty() || needed <= budget_;
}

void Scheduler::Admit() {
  // Letting smaller jobs pass one that does not fit could keep it waiting for ever. That holds too
  // while it is out of the line, awaiting the answer to its offer.
  if (offering_ != nullptr && offering_->awaits_answer && !Fits(*offering_)) return;
  while (running_.size() < slots_) {
    Ticket* ticket = Next(/*to_offer=*/false);
    if (ticket == nullptr || !Fits(*ticket)) break;
    running_.push_back(ticket);
    TakeFromQueue(*ticket);
  }
  const bool may_offer =
      offering_ == nullptr &&
      std::ranges::any_of(waiting_, [](const Ticket* ticket) { return ticket->offer != nullptr; });
  if (!may_offer) return;
  offering_ = Next(/*to_offer=*/true);
  offering_->turn.Signal();
}

void Scheduler::MakeOffer(Ticket& ticket) {
  ticket.awaits_answer = true;
  try {
    const MutexUnlock unlock(mutex_);
    ticket.elsewhere = ticket.offer();
  } catch (const std::exception&) {
    // Out of threads or memory, which is as good as a refusal.
    ticket.elsewhere = nullptr;
  }
  ticket.awaits_answer = false;
  offering_ = nullptr;
  if (ticket.elsewhere) {
    TakeFromQueue(ticket);
  } else {
    next_offer_ = std::chrono::steady_clock::now() + kOfferInterval;
  }
  Admit();
}

bool Scheduler::Enter(Ticket& ticket) {
  const MutexLock lock(mutex_);
  ticket.admitted = false;
  ticket.stopped = false;
  ticket.resident = 0;
  ticket.arrival = ++clock_;
  const uint64_t length = microseconds_.Of(ticket.demand).value_or(0);
  ticket.order =
      static_cast<int64_t>(ticket.context.order - (length < kLongMicroseconds ? 0 : length));
  waiting_.push_back(&ticket);
  Admit();
  while (!ticket.admitted && !ticket.context.cancelled()) {
    if (offering_ != &ticket) {
      ticket.turn.WaitFor(mutex_, kCancelCheck);
    } else if (std::chrono::steady_clock::now() < next_offer_) {
      ticket.turn.WaitUntil(mutex_, next_offer_);
    } else {
      MakeOffer(ticket);
    }
  }
  totals_.queue_microseconds += ticket.MicrosecondsOfStep();
  if (ticket.admitted) return true;
  waiting_.remove(&ticket);
  if (offering_ == &ticket) offering_ = nullptr;
  Admit();
  return false;
}

void Scheduler::Leave(Ticket& ticket, bool finished) {
  const MutexLock lock(mutex_);
  running_.remove(&ticket);
  const uint64_t microseconds = ticket.MicrosecondsOfStep();
  totals_.run_microseconds[ticket.demand.stage] += microseconds;
  if (finished) microseconds_.Learn(ticket.demand, microseconds);
  // One that was cut short would have grown further.
  ticket.floor = 2 * ticket.peak;
  if (finished || ticket.peak > ticket.reserved) peak_bytes_.Learn(ticket.demand, ticket.peak);
  Admit();
}

void Scheduler::OnMemory(Ticket& ticket, uint64_t bytes) {
  const MutexLock lock(mutex_);
  ticket.resident = bytes;
  ticket.peak = std::max(ticket.peak, bytes);
  uint64_t total = 0;
  std::vector<std::pair<Priority, Ticket*>> dearest_first;
  dearest_first.reserve(running_.size());
  for (Ticket* job : running_) dearest_first.emplace_back(job->context.priority(), job);
  std::ranges::stable_sort(dearest_first, std::greater(), &std::pair<Priority, Ticket*>::first);
  for (const auto& [priority, job] : dearest_first) {
    if (job->stopped) continue;
    const bool is_first = total == 0;
    total += job->resident + 1;
    if (is_first || total <= budget_) continue;
    job->stopped = true;
    total -= job->resident;
    ++totals_.requeued;
  }
  report_spare_(budget_ - std::min(budget_, total));
}

absl::StatusOr<JobResult> Scheduler::Run(const Job& job, const JobContext& context) {
  JobResult result;
  const auto work = [&](const JobContext& watched) {
    CUBINET_ASSIGN_OR_RETURN(result, next_.Run(job, watched));
    return absl::OkStatus();
  };
  Offer offer;
  // A rebuild takes the plain way.
  if (job_offer_ && context.cache_use != CacheUse::kNever)
    offer = [&] { return job_offer_(job, context, result); };
  CUBINET_RETURN_IF_ERROR(RunInTurn(Demand::Of(job), context, work, std::move(offer)));
  return result;
}

absl::Status Scheduler::RunAdmitted(Ticket& ticket, const Work& work) {
  JobContext watched = ticket.context;
  watched.cancelled = [&] { return ticket.stopped || ticket.context.cancelled(); };
  watched.on_memory = [&](uint64_t bytes) { OnMemory(ticket, bytes); };
  bool finished = false;
  const absl::Cleanup leave = [&] { Leave(ticket, finished); };
  absl::Status status = work(watched);
  finished = status.ok();
  return status;
}

absl::Status Scheduler::RunInTurn(const Demand& demand, const JobContext& context, const Work& work,
                                  Offer offer) {
  Ticket ticket{demand, context, std::move(offer)};
  while (!context.cancelled() && Enter(ticket)) {
    if (ticket.elsewhere) {
      absl::Status status = std::exchange(ticket.elsewhere, nullptr)();
      if (!absl::IsUnavailable(status)) return status;
      // It goes only once, so that a job which takes a node down cannot take the whole fleet.
      ticket.offer = nullptr;
      ticket.MicrosecondsOfStep();
      continue;
    }
    absl::Status status = RunAdmitted(ticket, work);
    if (!ticket.stopped || !absl::IsCancelled(status)) return status;
  }
  return absl::CancelledError("nobody waits for this compile");
}

std::optional<absl::Status> Scheduler::RunIfFree(const Demand& demand, const JobContext& context,
                                                 const Work& work) {
  Ticket ticket{demand, context};
  {
    const MutexLock lock(mutex_);
    if (!waiting_.empty()) return std::nullopt;
    waiting_.push_back(&ticket);
    Admit();
    waiting_.remove(&ticket);
    if (!ticket.admitted) return std::nullopt;
  }
  return RunAdmitted(ticket, work);
}

Scheduler::Load Scheduler::load() const {
  const MutexLock lock(mutex_);
  Load load = totals_;
  load.running = running_.size();
  load.queued = waiting_.size();
  for (const Ticket* job : running_) load.memory_bytes += job->resident;
  return load;
}

}  // namespace cubinet
