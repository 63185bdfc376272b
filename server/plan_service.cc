#include "server/plan_service.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <spdlog/spdlog.h>

#include <set>

#include "core/base/status.h"
#include "plan/terms.h"
#include "server/log.h"
#include "server/plans/check_plan.h"
#include "server/plans/plan_history.h"

namespace cubinet {
namespace {

// There, more steps can run at once than this node has cores.
constexpr uint32_t kMaxWidthInFleet = 32;
constexpr uint64_t kMaxInlineBytes = uint64_t{1} << 20;

Digest FlightKey(const v1::Plan& plan) {
  std::string bytes = "plan/1";
  {
    google::protobuf::io::StringOutputStream text(&bytes);
    google::protobuf::io::CodedOutputStream stream(&text);
    // Otherwise equal maps may give other bytes.
    stream.SetSerializationDeterministic(true);
    plan.SerializeToCodedStream(&stream);
  }
  return Digest::Of(bytes);
}

// Enough threads for a step of each target, and the host's.
uint32_t ChainsOf(const v1::Plan& plan) {
  uint32_t chains = 1;
  for (const v1::Plan::Step& step : plan.steps())
    chains += ToolOf(plan, step).name() == "cicc" ? 1 : 0;
  return chains;
}

}  // namespace

absl::StatusOr<v1::RunPlanResponse> PlanService::Run(const v1::RunPlanRequest& request,
                                                     const Caller& caller,
                                                     const absl::Status& may_run) {
  const v1::Plan& plan = request.plan();
  CUBINET_RETURN_IF_ERROR(CheckPlan(plan));
  for (const v1::Plan::Step& step : plan.steps()) {
    if (step.fatbin_part() != v1::Plan::FATBIN_PART_ALL)
      return Rejected("only a server sets fatbin_part");
  }
  is_in_use_ = true;
  PlanRun found(plan, store_, cache_);
  if (found.FindAll()) {
    v1::RunPlanResponse response = found.Response();
    if (AddContent(response)) {
      if (!found.is_halted() && !request.only_look()) CountAnswer("hits");
      return response;
    }
  }

  v1::RunPlanResponse response;
  if (!request.had_hints()) {
    for (std::string& path : found.Hints()) response.add_hints(std::move(path));
    if (!response.hints().empty()) return response;
  }
  if (request.only_look()) {
    response = found.Response();
    for (std::string& reason : MissReasons(cache_, plan))
      response.add_miss_reasons(std::move(reason));
    return response;
  }
  if (!may_run.ok()) return WithContext(may_run, "a compiler would have to run");
  CUBINET_RETURN_IF_ERROR(CheckPinned(plan));
  for (const Digest& digest : Missing(plan)) response.add_missing(std::string(digest.bytes()));
  if (!response.missing().empty()) return response;
  CUBINET_ASSIGN_OR_RETURN(response, RunOnce(plan, caller));
  if (!AddContent(response)) return absl::NotFoundError("an output was evicted at once");
  return response;
}

absl::Status PlanService::CheckPinned(const v1::Plan& plan) {
  if (runs_any_tool_) return absl::OkStatus();
  absl::Status lack;
  for (const v1::Plan::Tool& tool : plan.tools()) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> pinned,
                             cache_.pins().List(ToolRelease(tool)));
    if (!pinned.empty() && pinned[0].index == Digest::Of(ToolDescription(tool))) continue;
    const std::string message = absl::StrCat(
        "the server lacks a tool: ", tool.name(),
        "; `cubinet toolchain push NVCC --host-compiler G++` uploads those of a build");
    if (!FindToolRow(tool.name())->is_host) return absl::FailedPreconditionError(message);
    lack = absl::UnimplementedError(message);
  }
  return lack;
}

std::vector<Digest> PlanService::Missing(const v1::Plan& plan) {
  std::set<Digest> digests;
  for (const v1::Plan::Tool& tool : plan.tools()) {
    for (const std::string& file : tool.files()) digests.insert(DigestFromBytes(file));
  }
  for (const FileNode& node : plan.nodes()) {
    if (node.kind() == FileNode::KIND_FILE) digests.insert(DigestFromBytes(node.digest()));
  }
  for (const auto& [number, digest] : plan.given()) digests.insert(DigestFromBytes(digest));
  return cache_.Missing({digests.begin(), digests.end()});
}

absl::StatusOr<v1::RunPlanResponse> PlanService::RunOnce(const v1::Plan& plan,
                                                         const Caller& caller) {
  // It goes on for the other callers if this one leaves, so it has copies of all that it needs.
  auto run = [this, plan, client = caller.client,
              fields = LogScope::Current()](const SingleFlight::Waiters& waiters) {
    const LogScope scope(fields);
    const JobContext context{.cancelled = waiters.gone,
                             .priority = waiters.priority,
                             .client = client,
                             .order = engine_.NextOrder()};
    const absl::StatusOr<v1::RunPlanResponse> response = RunSteps(plan, context);
    if (!response.ok()) return Result{.artifact = response.status()};
    // The artifact of a plan is its response.
    return Result{.artifact = Artifact{.content = response->SerializeAsString()}};
  };
  const Result result = flights_.Join(FlightKey(plan), caller, std::move(run));
  if (absl::IsInternal(result.artifact.status())) CountAnswer("faults");
  CUBINET_RETURN_IF_ERROR(result.artifact.status());
  if (result.hit) CountAnswer("hits");
  v1::RunPlanResponse response;
  response.ParseFromString(result.artifact->content);
  return response;
}

void PlanService::CountRun(const v1::Plan& plan, const v1::Plan::Step& step) {
  if (step.fatbin_part() != v1::Plan::FATBIN_PART_FRAME)
    count_(absl::StrCat(ToolRowOf(plan, step).stage, "_runs"));
}

std::optional<PlanRun::HeadStart> PlanService::HeadStartOf(const v1::Plan& plan,
                                                           const JobContext& context) {
  std::optional<LastRuns::Guesses> guesses = last_runs_.Find(plan);
  if (!guesses) return std::nullopt;
  const auto has_idle_core = [this] {
    const Scheduler::Load load = engine_.scheduler.load();
    return load.running + load.queued < engine_.scheduler.slots();
  };
  const auto run = [this, &context](const ReadyStep& ready, const PlanRun::Cancelled& cancelled) {
    JobContext own = context;
    own.cancelled = cancelled;
    own.on_start = [this] { count_("guesses"); };
    // If memory runs short, it is the first to be stopped.
    own.priority = [] { return Priority::kBatch; };
    return runner_.RunIfFree(ready, own);
  };
  return PlanRun::HeadStart{*std::move(guesses), has_idle_core, run};
}

absl::StatusOr<v1::RunPlanResponse> PlanService::RunSteps(const v1::Plan& plan,
                                                          const JobContext& context) {
  const auto run_step = [&](const ReadyStep& ready, const PlanRun::Cancelled& cancelled) {
    JobContext own = context;
    own.cancelled = cancelled;
    own.on_start = [&] { CountRun(plan, ready.step); };
    return runner_.Run(ready, own);
  };
  const auto start = std::chrono::steady_clock::now();
  PlanRun run(plan, store_, cache_);
  const uint32_t chains = ChainsOf(plan);
  const uint32_t width =
      std::min(chains, runner_.offers_steps() ? kMaxWidthInFleet : engine_.scheduler.slots());
  const absl::Status status =
      run.RunMissing(run_step, width, context.cancelled, HeadStartOf(plan, context));
  for (const v1::Plan::Step* step : run.RightGuesses()) {
    CountRun(plan, *step);
    count_("guesses_right");
  }
  if (absl::IsInternal(status)) spdlog::error("{}: {}", plan.name(), std::string(status.message()));
  CUBINET_RETURN_IF_ERROR(status);

  v1::RunPlanResponse response = run.Response();
  using Outcome = v1::RunPlanResponse::Step;
  if (std::ranges::count(response.steps(), Outcome::STATE_RAN, &Outcome::state) == 0) {
    // Other plans have run all of its steps meanwhile.
    if (!run.is_halted()) CountAnswer("hits");
    return response;
  }
  for (std::string& reason : MissReasons(cache_, plan))
    response.add_miss_reasons(std::move(reason));
  if (run.has_succeeded() || response.reached_placeholders() != 0)
    RememberPlan(cache_, plan, response);
  if (run.has_succeeded()) {
    last_runs_.Remember(plan, run.GuessesForNextRun());
    count_("compiles");
    spdlog::info("{}: compiled ({:.3f} s)", plan.name(),
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (!run.is_halted()) CountAnswer(run.has_succeeded() ? "misses" : "rejections");
  cache_.Share();
  return response;
}

bool PlanService::AddContent(v1::RunPlanResponse& response) {
  uint64_t room = kMaxInlineBytes;
  for (v1::RunPlanResponse::Output& output : *response.mutable_outputs()) {
    const Digest digest = DigestFromBytes(output.digest());
    if (!cache_.Missing({digest}).empty()) return false;
    if (cache_.store().ContentSize(digest) > room) continue;
    std::optional<std::string> content = cache_.GetContent(digest);
    if (!content) return false;
    room -= std::min<uint64_t>(room, content->size());
    output.set_content(*std::move(content));
  }
  return true;
}

void PlanService::CountAnswer(const char* counter) {
  count_(counter);
  count_("requests");
}

}  // namespace cubinet
