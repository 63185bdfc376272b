#pragma once

#include "cache/cache.h"
#include "compiler/engine.h"
#include "server/plans/sealed_files.h"
#include "server/plans/step_files.h"
#include "server/plans/step_store.h"

namespace cubinet {

// Runs steps in the sandbox, each in its turn, and stores their outputs' content. Thread-safe.
class StepRunner {
 public:
  using StepOffer = std::function<Scheduler::WorkElsewhere(const ReadyStep&, const Demand&,
                                                           const JobContext&, DoneStep&)>;
  using KeepOutput = std::function<void(const Digest& digest, const std::string& content)>;

  StepRunner(Engine& engine, Cache& cache);

  // A step that fails is a result. Internal if it crashed or passed a limit, and NotFound if the
  // cache has lost something that it needs.
  absl::StatusOr<DoneStep> Run(const ReadyStep& ready, const JobContext& context);
  // The same, but Unavailable if no core or memory is free for it now.
  absl::StatusOr<DoneStep> RunIfFree(const ReadyStep& ready, const JobContext& context);
  // The same for a step that has its turn, with its outputs going to `keep`.
  absl::StatusOr<DoneStep> RunNow(const ReadyStep& ready, const JobContext& context,
                                  const KeepOutput& keep);

  // Call it before any step comes.
  void OfferStepsWith(StepOffer offer) { offer_ = std::move(offer); }
  bool offers_steps() const { return offer_ != nullptr; }

 private:
  Scheduler::Work WorkOf(const ReadyStep& ready, DoneStep& done);
  absl::StatusOr<DoneStep> RunOnce(const ReadyStep& ready, const JobContext& context,
                                   const KeepOutput& keep);
  // Gives it its inputs, and leaves what it writes in `files`.
  absl::StatusOr<StepResult> RunTool(const ReadyStep& ready, StepJob step, StepFiles& files,
                                     const JobContext& context);

  Engine& engine_;
  Cache& cache_;
  SealedFiles tools_;
  SealedFiles headers_;
  StepOffer offer_;
};

}  // namespace cubinet
