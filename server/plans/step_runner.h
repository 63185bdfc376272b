#pragma once

#include "cache/cache.h"
#include "compiler/engine.h"
#include "server/plans/step_store.h"
#include "server/plans/tool_files.h"

namespace cubinet {

// Runs steps in the sandbox, each in its turn, and stores their outputs' content. Thread-safe.
class StepRunner {
 public:
  StepRunner(Engine& engine, Cache& cache) : engine_(engine), cache_(cache), tools_(cache) {}

  // A step that fails is a result. Internal if it crashed or passed a limit, and NotFound if the
  // cache has lost something that it needs.
  absl::StatusOr<DoneStep> Run(const ReadyStep& ready, const JobContext& context);

 private:
  absl::StatusOr<DoneStep> RunNow(const ReadyStep& ready, const JobContext& context);
  void AddOutput(const ReadyStep& ready, const std::string& content, DoneStep& done);

  Engine& engine_;
  Cache& cache_;
  ToolFiles tools_;
};

}  // namespace cubinet
