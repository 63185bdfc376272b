#include "server/plans/plan_run.h"

#include <algorithm>
#include <thread>

#include "core/base/status.h"
#include "plan/terms.h"
#include "server/plans/late_fatbin.h"
#include "server/plans/plan_response.h"

namespace cubinet {

PlanRun::PlanRun(const v1::Plan& plan, StepStore& store, Cache& cache)
    : given_plan_(plan),
      late_plan_(WithLateFatbins(plan)),
      plan_(late_plan_ ? &*late_plan_ : &plan),
      store_(store),
      cache_(cache),
      tree_(plan) {}

void PlanRun::Reset() {
  end_ = plan_->steps_size();
  started_.assign(end_, false);
  done_.assign(end_, std::nullopt);
  has_other_lines_ = false;
  temporaries_.clear();
  for (const auto& [number, digest] : plan_->given()) {
    temporaries_[number].set_digest(digest);
    temporaries_[number].set_size(cache_.store().ContentSize(DigestFromBytes(digest)));
  }
}

bool PlanRun::IsReady(int index) const {
  // A lambda would hide from clang's check that the lock is held.
  // NOLINTNEXTLINE(readability-use-anyofallof)
  for (const v1::Plan::Temporary& input : plan_->steps(index).inputs()) {
    if (!temporaries_.contains(input.number())) return false;
  }
  return true;
}

ReadyStep PlanRun::Ready(int index) {
  ReadyStep ready{*plan_, tree_, plan_->steps(index)};
  for (const v1::Plan::Temporary& input : ready.step.inputs())
    ready.inputs.push_back(temporaries_[input.number()]);
  return ready;
}

bool PlanRun::Halts(const DoneStep& done) const {
  const bool lacks_clock =
      !plan_->variables().contains(kClockVariable) &&
      std::ranges::count(done.trace.lookups(), kClockVariable, &v1::Lookup::name) != 0;
  return lacks_clock || !done.record.outcome().inexact().empty() ||
         (done.record.reached_placeholders() & plan_->placeholders()) != 0;
}

void PlanRun::Finish(int index, const ReadyStep& ready, DoneStep done) {
  for (int i = 0; i < ready.step.outputs_size(); ++i)
    temporaries_[ready.step.outputs(i).number()] = done.record.outputs(i);
  if (done.record.exact_key() != ready.Key(/*exact_lines=*/true).bytes()) has_other_lines_ = true;
  if (done.record.outcome().status() != 0 || Halts(done)) end_ = std::min(end_.load(), index + 1);
  done_[index] = std::move(done);
  for (auto& [guessed, guess] : guesses_) {
    const bool is_running = started_[guessed] && !done_[guessed];
    if (is_running && IsReady(guessed) && Ready(guessed).Key(exact_lines_) != guess.key)
      guess.is_wrong = true;
  }
}

bool PlanRun::HostHasMessages() const {
  for (int i = 0; i < end_; ++i) {
    const v1::Plan::Step& step = plan_->steps(i);
    const bool is_host = ToolRowOf(*plan_, step).is_host;
    if (is_host && !step.preprocesses() && done_[i] && done_[i]->has_messages()) return true;
  }
  return false;
}

// cicc's stubs have line markers, which the host compiler's messages can name.
bool PlanRun::HasLinesOfOtherText() const { return has_other_lines_ && HostHasMessages(); }

bool PlanRun::HasWrongFrame() const {
  for (int i = 0; i < end_; ++i) {
    if (plan_->steps(i).fatbin_part() != v1::Plan::FATBIN_PART_FRAME) continue;
    const std::string& frame = done_[i]->record.outputs(0).code_digest();
    if (frame.empty()) return true;
    // The next step is the real one, and if that fails its verdict stands.
    const bool has_data = i + 1 < end_ && done_[i + 1]->record.outcome().status() == 0;
    if (has_data && done_[i + 1]->record.outputs(0).code_digest() != frame) return true;
  }
  return false;
}

bool PlanRun::MustStartAgain() {
  const MutexLock lock(mutex_);
  if (!fault_.ok()) return false;
  if (plan_ != &given_plan_ && HasWrongFrame()) {
    plan_ = &given_plan_;
    starts_.clear();
    guesses_.clear();
    return true;
  }
  return HasLinesOfOtherText() && !exact_lines_.exchange(true);
}

bool PlanRun::FindAll() {
  do {
    const MutexLock lock(mutex_);
    Reset();
    for (int i = 0; i < end_; ++i) {
      const ReadyStep ready = Ready(i);
      std::optional<DoneStep> done = store_.Find(ready, exact_lines_);
      if (!done) return false;
      Finish(i, ready, *std::move(done));
    }
  } while (MustStartAgain());
  return true;
}

std::vector<std::string> PlanRun::Hints() {
  const MutexLock lock(mutex_);
  for (int i = 0; i < end_; ++i) {
    if (!done_[i]) return store_.Hints(Ready(i));
  }
  return {};
}

absl::StatusOr<PlanRun::Produced> PlanRun::FindOrRun(const ReadyStep& ready, const RunStep& run,
                                                     const Cancelled& cancelled) {
  const auto find = [&] {
    std::optional<DoneStep> stored = store_.Find(ready, exact_lines_);
    return stored && store_.HasOutputs(*stored) ? std::move(stored) : std::nullopt;
  };
  if (std::optional<DoneStep> stored = find()) return Produced{*std::move(stored)};
  // The other run may have read other files, so the step is awaited only once.
  const std::shared_ptr<const void> claim = store_.ClaimOrAwait(ready, cancelled);
  if (std::optional<DoneStep> stored = find()) return Produced{*std::move(stored)};
  CUBINET_ASSIGN_OR_RETURN(DoneStep done, run(ready, cancelled));
  if (done.record.outcome().status() == 0) store_.Put(ready, done);
  const std::chrono::duration<double> now = Clock::now() - start_;
  const double start = now.count() - done.record.outcome().seconds();
  return Produced{std::move(done), start};
}

absl::StatusOr<PlanRun::Produced> PlanRun::Produce(const ReadyStep& ready, const RunStep& run,
                                                   const Cancelled& cancelled) {
  try {
    const MutexUnlock unlock(mutex_);
    return FindOrRun(ready, run, cancelled);
  } catch (const std::exception& error) {
    // Out of threads or memory: this plan fails, and the server goes on.
    return absl::UnavailableError(error.what());
  }
}

std::optional<PlanRun::Produced> PlanRun::UseGuess(int index, const ReadyStep& ready) {
  const auto known = guesses_.find(index);
  if (known == guesses_.end() || !known->second.produced) return std::nullopt;
  Guess& guess = known->second;
  const DoneStep& done = guess.produced->done;
  // As in the store, a result with messages serves only inputs with the very same lines.
  const bool is_exact = done.record.exact_key() == ready.Key(/*exact_lines=*/true).bytes();
  const bool is_quiet = done.record.outcome().status() == 0 && !done.has_messages();
  if (!is_exact && !(is_quiet && guess.key == ready.Key(exact_lines_))) return std::nullopt;
  guess.is_used = true;
  return guess.produced;
}

void PlanRun::Take(int index, const RunStep& run) {
  started_[index] = true;
  const ReadyStep ready = Ready(index);
  std::optional<Produced> guessed = UseGuess(index, ready);
  absl::StatusOr<Produced> produced =
      guessed ? *std::move(guessed)
              : Produce(ready, run, [&] { return index >= end_ || cancelled_(); });
  if (produced.ok()) {
    if (produced->start) starts_[index] = *produced->start;
    Finish(index, ready, std::move(produced->done));
  } else if (index < end_) {
    fault_ = produced.status();
    end_ = 0;
  }
}

std::optional<ReadyStep> PlanRun::ReadyByGuess(int index) {
  ReadyStep ready{*plan_, tree_, plan_->steps(index)};
  for (const v1::Plan::Temporary& input : ready.step.inputs()) {
    if (temporaries_.contains(input.number())) {
      ready.inputs.push_back(temporaries_[input.number()]);
    } else if (head_start_->guesses.contains(input.path())) {
      ready.inputs.push_back(head_start_->guesses[input.path()]);
    } else {
      return std::nullopt;
    }
  }
  return ready;
}

bool PlanRun::TakeOneByGuess(int end) {
  if (!head_start_ || !head_start_->has_idle_core()) return false;
  for (int index = 0; index < end; ++index) {
    if (started_[index] || guesses_.contains(index)) continue;
    const std::optional<ReadyStep> ready = ReadyByGuess(index);
    if (!ready) continue;
    Guess& guess = guesses_[index];
    guess.key = ready->Key(exact_lines_);
    // No other thread takes it meanwhile.
    started_[index] = true;
    absl::StatusOr<Produced> produced = Produce(
        *ready, head_start_->run, [&] { return guess.is_wrong || index >= end_ || cancelled_(); });
    started_[index] = false;
    if (produced.ok() && produced->start) guess.produced = *std::move(produced);
    return true;
  }
  return false;
}

void PlanRun::Work(const RunStep& run, int count) {
  const MutexLock lock(mutex_);
  while (true) {
    const int end = std::min(count, end_.load());
    int index = 0;
    bool is_any_left = false;
    for (; index < end && (started_[index] || !IsReady(index)); ++index)
      is_any_left = is_any_left || !started_[index];
    if (index < end) {
      Take(index, run);
    } else if (!is_any_left) {
      return;
    } else if (!TakeOneByGuess(end)) {
      changed_.Wait(mutex_);
      continue;
    }
    changed_.SignalAll();
  }
}

absl::Status PlanRun::RunMissing(const RunStep& run, uint32_t width, Cancelled cancelled,
                                 std::optional<HeadStart> head_start) {
  cancelled_ = std::move(cancelled);
  head_start_ = std::move(head_start);
  do {
    {
      const MutexLock lock(mutex_);
      Reset();
    }
    // The first step shows whether the client must change the plan, so it runs alone. A plan that
    // waits in a long queue then also has only one thread. One that has succeeded before is likely
    // to need no change.
    const bool may_start_wide = head_start_ && head_start_->has_idle_core();
    if (plan_->steps(0).preprocesses() && !may_start_wide) Work(run, 1);
    std::vector<std::jthread> others(width - 1);
    for (std::jthread& thread : others)
      thread = std::jthread([&] { Work(run, plan_->steps_size()); });
    Work(run, plan_->steps_size());
  } while (MustStartAgain());
  const MutexLock lock(mutex_);
  return fault_;
}

std::vector<const v1::Plan::Step*> PlanRun::RightGuesses() const {
  const MutexLock lock(mutex_);
  std::vector<const v1::Plan::Step*> steps;
  for (const auto& [index, guess] : guesses_) {
    if (guess.is_used) steps.push_back(&plan_->steps(index));
  }
  return steps;
}

LastRuns::Guesses PlanRun::GuessesForNextRun() const {
  const MutexLock lock(mutex_);
  // A result with messages serves only stubs with the very same line markers.
  const bool keeps_stubs = !HostHasMessages();
  LastRuns::Guesses guesses;
  for (const v1::Plan::Step& step : plan_->steps()) {
    for (const v1::Plan::Temporary& input : step.inputs()) {
      if (IsModuleId(input.path()) || (keeps_stubs && IsStubs(input.path())))
        guesses[input.path()] = temporaries_.at(input.number());
    }
  }
  return guesses;
}

bool PlanRun::is_halted() const {
  const MutexLock lock(mutex_);
  const std::optional<DoneStep>& last = done_[end_ - 1];
  return last && Halts(*last);
}

bool PlanRun::has_succeeded() const {
  const MutexLock lock(mutex_);
  const std::optional<DoneStep>& last = done_[end_ - 1];
  return last && !Halts(*last) && last->record.outcome().status() == 0;
}

v1::RunPlanResponse PlanRun::Response() const {
  const MutexLock lock(mutex_);
  return ResponseOf(*plan_, std::span(done_).first(end_), starts_);
}

}  // namespace cubinet
