#pragma once

#include "cache/cache.h"
#include "compiler/engine.h"
#include "server/plans/sealed_files.h"
#include "server/plans/step_store.h"

namespace cubinet {

// Runs steps in the sandbox, each in its turn, and stores their outputs' content. Thread-safe.
class StepRunner {
 public:
  StepRunner(Engine& engine, Cache& cache);

  // A step that fails is a result. Internal if it crashed or passed a limit, and NotFound if the
  // cache has lost something that it needs.
  absl::StatusOr<DoneStep> Run(const ReadyStep& ready, const JobContext& context);

 private:
  absl::StatusOr<DoneStep> RunNow(const ReadyStep& ready, const JobContext& context);
  void AddOutput(const ReadyStep& ready, const std::string& content, DoneStep& done);

  Engine& engine_;
  Cache& cache_;
  SealedFiles tools_;
  SealedFiles headers_;
};

}  // namespace cubinet
