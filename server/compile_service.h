#pragma once

#include <map>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "compiler/engine.h"
#include "core/base/mutex.h"
#include "server/fleet/work_sender.h"
#include "server/fleet/work_taker.h"
#include "server/history.h"
#include "server/plan_service.h"
#include "server/recent_inputs.h"
#include "server/recent_results.h"
#include "server/single_flight.h"
#include "server/stage_cache.h"

namespace cubinet {

// What the server does, without gRPC. service.proto has each call's contract. Thread-safe.
class CompileService {
 public:
  // `runs_any_tool` is PlanService's.
  CompileService(const EngineSettings& settings, uint32_t max_queue, Cache& cache,
                 bool runs_any_tool = false);

  PlanService& plans() { return plans_; }
  WorkTaker& work_taker() { return work_taker_; }
  // Call it before any request comes. `sender` must outlive this.
  void SendWorkWith(WorkSender& sender);

  // An error is a failure of the call; rejections and compiler faults are in the Result.
  absl::StatusOr<Result> Compile(Request request, const Caller& caller, bool rebuild);
  absl::StatusOr<Result> Lookup(Request request);
  absl::StatusOr<Explanation> Explain(Request request);
  absl::StatusOr<Request> GetRequest(const Digest& key);

  absl::Status StoreInput(const Digest& digest, absl::string_view content);
  absl::StatusOr<std::string> Fetch(const Digest& digest);

  absl::StatusOr<Catalog> ListToolchains(bool identify_llvm);
  ServerStats Stats();
  void Count(const std::string& counter, uint64_t amount = 1);

  // The name of the sandbox, or why none works.
  absl::StatusOr<std::string> CheckSandbox();

  // Starts the default toolchain's worker, and LLVM's if asked, so that no request waits for them.
  void WarmUp(bool with_llvm);

 private:
  std::optional<Result> FindResult(const Digest& key, const JobContext& context,
                                   bool* from_bucket = nullptr);
  // Joins the compile of this key that is under way, or starts one.
  Result CompileOnce(const Digest& key, Request request, const JobContext& context,
                     const Caller& caller);
  // Gives the result's error if it is a failure of the call, and not an outcome of the compile.
  absl::Status CountOutcome(const Result& result);
  // Runs the pipeline on the stages' cached results alone.
  std::optional<Result> ReadResult(const Digest& key, bool* from_bucket);
  Result FromCaches(const Request& request, JobContext& context);
  Result CompileAndStore(const Digest& key, const Request& request, JobContext& context,
                         const ProgressCallback& progress);
  absl::StatusOr<std::string> PrepareDefaultWorker();
  absl::StatusOr<JobContext> ContextFor(const Request& request);
  absl::Status CheckInputs(const Request& request);

  Cache& cache_;
  RecentInputs inputs_{cache_};
  RecentResults recent_results_;
  Engine engine_;
  StageCache stage_cache_;
  History history_;
  PlanService plans_;
  WorkTaker work_taker_{engine_, plans_.runner(), cache_};
  Mutex sandbox_mutex_;
  // Once it has been seen to work.
  std::string sandbox_ ABSL_GUARDED_BY(sandbox_mutex_);
  Mutex counters_mutex_;
  std::map<std::string, uint64_t> counters_ ABSL_GUARDED_BY(counters_mutex_);
  // Last, since its threads use all of the above.
  SingleFlight flights_;
};

}  // namespace cubinet
