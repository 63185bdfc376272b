#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/base/mutex.h"
#include "server/plans/last_runs.h"
#include "server/plans/step_store.h"

namespace cubinet {

// Takes one valid plan through its steps. As with nvcc, the first step that fails is the last.
class PlanRun {
 public:
  // `cancelled` also becomes true once an earlier step has ended the plan.
  using Cancelled = std::function<bool()>;
  using RunStep =
      std::function<absl::StatusOr<DoneStep>(const ReadyStep& ready, const Cancelled& cancelled)>;

  // Lets a step start on a guess of the inputs that it lacks. Its result counts only where the
  // store would give it for the real inputs, so a guess changes no result.
  struct HeadStart {
    LastRuns::Guesses guesses;
    std::function<bool()> has_idle_core;
    RunStep run;
  };

  // All must outlive this.
  PlanRun(const v1::Plan& plan, StepStore& store, Cache& cache);

  // Whether the store has the results of all steps.
  bool FindAll();
  // After FindAll() has failed: StepStore's, for the step that it did not find.
  std::vector<std::string> Hints();

  // Runs the steps that the store lacks, up to `width` at once.
  absl::Status RunMissing(const RunStep& run, uint32_t width, Cancelled cancelled,
                          std::optional<HeadStart> head_start);
  // The steps that ran on a guess which was right.
  std::vector<const v1::Plan::Step*> RightGuesses() const;
  // For one that has succeeded.
  LastRuns::Guesses GuessesForNextRun() const;

  // Whether a step has ended the plan for which the client will send it again, changed.
  bool is_halted() const;
  bool has_succeeded() const;
  // With the wanted outputs' digests, and no content.
  v1::RunPlanResponse Response() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Produced {
    DoneStep done;
    // When the step began. Nothing if the store had it.
    std::optional<double> start;
  };

  struct Guess {
    Digest key;
    // Once it has run to its end.
    std::optional<Produced> produced;
    std::atomic<bool> is_wrong = false;
    bool is_used = false;
  };

  bool IsReady(int index) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ReadyStep Ready(int index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Finish(int index, const ReadyStep& ready, DoneStep done)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Halts(const DoneStep& done) const;
  // Takes steps among the first `count` as they become ready, until all have started.
  void Work(const RunStep& run, int count);
  // Nothing unless the step has run on a guess that suits its real inputs.
  std::optional<Produced> UseGuess(int index, const ReadyStep& ready)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Take(int index, const RunStep& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Nothing if an input is neither there nor guessed.
  std::optional<ReadyStep> ReadyByGuess(int index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // False if it has started no step.
  bool TakeOneByGuess(int end) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The mutex is released meanwhile.
  absl::StatusOr<Produced> Produce(const ReadyStep& ready, const RunStep& run,
                                   const Cancelled& cancelled)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Produced> FindOrRun(const ReadyStep& ready, const RunStep& run,
                                     const Cancelled& cancelled);
  // Whether all must be done once more, in a plainer way that is now set.
  bool MustStartAgain();
  bool HostHasMessages() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasLinesOfOtherText() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasWrongFrame() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Reset() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const v1::Plan& given_plan_;
  const std::optional<v1::Plan> late_plan_;
  // One of those two. It changes only while no step runs.
  const v1::Plan* plan_;
  StepStore& store_;
  Cache& cache_;
  PlanTree tree_;
  Cancelled cancelled_;
  std::optional<HeadStart> head_start_;
  const Clock::time_point start_ = Clock::now();
  std::atomic<bool> exact_lines_ = false;
  // The steps from this one on are not needed. It changes under the mutex.
  std::atomic<int> end_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  std::vector<bool> started_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::optional<DoneStep>> done_ ABSL_GUARDED_BY(mutex_);
  // When each step that has run began.
  std::map<int, double> starts_ ABSL_GUARDED_BY(mutex_);
  // By the step's index. Each has one at most.
  std::map<int, Guess> guesses_ ABSL_GUARDED_BY(mutex_);
  std::map<uint32_t, StepOutput> temporaries_ ABSL_GUARDED_BY(mutex_);
  // Some result is that of the same code on other lines.
  bool has_other_lines_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
