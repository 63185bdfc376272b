#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "compiler/runners/machine.h"
#include "compiler/runners/pool.h"
#include "compiler/runners/precompiled_headers.h"
#include "compiler/runners/scheduler.h"
#include "core/request/request_key.h"
#include "core/toolchain/registry.h"

namespace cubinet {

struct EngineSettings {
  static constexpr uint64_t kHalfOfMemory = UINT64_MAX;

  std::vector<std::string> toolchain_dirs;
  std::string default_toolchain;
  SandboxMode sandbox = SandboxMode::kAuto;
  // 0 for one on each core.
  uint32_t jobs = 0;
  // For all jobs together.
  uint64_t memory_bytes = DefaultMemoryBudget();
  JobLimits limits;
  uint64_t precompiled_header_bytes = uint64_t{2} << 30;
  // For paused front ends, out of `memory_bytes`. By default half of that.
  uint64_t paused_bytes = kHalfOfMemory;
};

// The toolchains and the stack of job runners, as the server and the library both use them.
class Engine {
 public:
  explicit Engine(const EngineSettings& settings);

  // Where a job enters the stack. It is counted, waits for its turn, may get a precompiled header,
  // and runs in a worker.
  JobRunner& runner() { return queue_counter_; }

  // The place in the queue of a request that arrives now: the time in microseconds, made unique.
  uint64_t NextOrder();

  // Finds the compilers for a normalized request, and gives it its place in the queue.
  absl::StatusOr<JobContext> ContextFor(const Request& request);

  ToolchainRegistry toolchains;
  WorkerPool pool;
  PrecompiledHeaders precompiled_headers;
  Scheduler scheduler;

 private:
  PrecompiledHeaders::QueueCounter queue_counter_;
  std::atomic<uint64_t> last_order_ = 0;
};

Digest KeyFor(const Request& request, const JobContext& context);

}  // namespace cubinet
