#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "server/plans/plan_run.h"
#include "server/plans/step_runner.h"
#include "server/single_flight.h"

namespace cubinet {

// The call RunPlan, without gRPC. Thread-safe.
class PlanService {
 public:
  using Count = std::function<void(const std::string& counter)>;

  // All must outlive this, and `flights` must end before it. With `runs_any_tool` none need be
  // pinned, which suits a server whose only caller can run them anyway.
  PlanService(Engine& engine, Cache& cache, SingleFlight& flights, bool runs_any_tool, Count count)
      : engine_(engine),
        cache_(cache),
        flights_(flights),
        runs_any_tool_(runs_any_tool),
        count_(std::move(count)),
        store_(cache),
        runner_(engine, cache) {}

  // `may_run` is the answer if a step would have to run, unless it is OK.
  absl::StatusOr<v1::RunPlanResponse> Run(const v1::RunPlanRequest& request, const Caller& caller,
                                          const absl::Status& may_run);

  StepRunner& runner() { return runner_; }

  // Whether it has been given any plan.
  bool is_in_use() const { return is_in_use_; }

 private:
  absl::Status CheckPinned(const v1::Plan& plan);
  std::vector<Digest> Missing(const v1::Plan& plan);
  // Joins the run of an equal plan that is under way, or starts one.
  absl::StatusOr<v1::RunPlanResponse> RunOnce(const v1::Plan& plan, const Caller& caller);
  absl::StatusOr<v1::RunPlanResponse> RunSteps(const v1::Plan& plan, const JobContext& context);
  // Nothing for a command that has not succeeded here.
  std::optional<PlanRun::HeadStart> HeadStartOf(const v1::Plan& plan, const JobContext& context);
  void CountRun(const v1::Plan& plan, const v1::Plan::Step& step);
  // Adds the content of small outputs. False if an output has been evicted.
  bool AddContent(v1::RunPlanResponse& response);
  void CountAnswer(const char* counter);

  Engine& engine_;
  Cache& cache_;
  SingleFlight& flights_;
  const bool runs_any_tool_;
  const Count count_;
  std::atomic<bool> is_in_use_ = false;
  StepStore store_;
  StepRunner runner_;
  LastRuns last_runs_;
};

}  // namespace cubinet
