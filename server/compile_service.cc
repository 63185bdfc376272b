#include "server/compile_service.h"

#include <spdlog/spdlog.h>

#include <chrono>

#include "compiler/cuda/front_end.h"
#include "compiler/driver/pipeline.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/key_builder.h"
#include "plan/terms.h"
#include "proto/convert.h"
#include "server/log.h"

namespace cubinet {
namespace {

constexpr uint32_t kCatalogLifetimeSeconds = 60;
// Long enough for a monitor to see it.
constexpr std::chrono::minutes kReplacementIsNews{5};

absl::Status MissingInput(absl::string_view what) {
  return absl::NotFoundError(
      absl::StrCat("the server does not have the input ", what, "; upload it"));
}

}  // namespace

CompileService::CompileService(const EngineSettings& settings, uint32_t max_queue, Cache& cache,
                               bool runs_any_tool)
    : cache_(cache),
      engine_(settings),
      stage_cache_(engine_.runner(), cache),
      history_(cache),
      plans_(engine_, cache, flights_, runs_any_tool,
             [this](const std::string& counter) { Count(counter); }),
      flights_(max_queue) {
  for (const char* counter : {"requests",
                              "hits",
                              "misses",
                              "compiles",
                              "rejections",
                              "faults",
                              "uploads",
                              "uploaded_bytes",
                              "hits_from_store",
                              "hits_from_bucket",
                              "hits_from_flights",
                              "calls_busy",
                              "calls_denied",
                              "calls_failed",
                              "scrubs",
                              "entry_puts",
                              "entry_hits",
                              "entry_misses",
                              "guesses",
                              "guesses_right"}) {
    counters_[counter] = 0;
  }
  for (const char* kind : {"_runs", "_microseconds"}) {
    for (const StageRow& row : kStageTable) counters_[absl::StrCat(row.name, kind)] = 0;
    for (const ToolRow& row : kToolTable) counters_[absl::StrCat(row.stage, kind)] = 0;
  }
}

void CompileService::SendWorkWith(WorkSender& sender) {
  engine_.scheduler.OfferJobsWith(std::bind_front(&WorkSender::OfferJob, &sender));
  plans_.runner().OfferStepsWith(std::bind_front(&WorkSender::OfferStep, &sender));
}

absl::StatusOr<Result> CompileService::Compile(Request request, const Caller& caller,
                                               bool rebuild) {
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(JobContext context, ContextFor(request));
  const Digest key = KeyFor(request, context);

  context.client = caller.client;
  if (rebuild) context.cache_use = CacheUse::kNever;

  bool from_bucket = false;
  std::optional<Result> result = FindResult(key, context, &from_bucket);
  if (result) {
    Count(from_bucket ? "hits_from_bucket" : "hits_from_store");
  } else {
    CUBINET_RETURN_IF_ERROR(CheckInputs(request));
    result = CompileOnce(key, std::move(request), context, caller);
    if (result->hit) Count("hits_from_flights");
  }
  CUBINET_RETURN_IF_ERROR(CountOutcome(*result));
  return *std::move(result);
}

Result CompileService::CompileOnce(const Digest& key, Request request, const JobContext& context,
                                   const Caller& caller) {
  // It runs on a thread of its own, and goes on for the other callers if this one leaves. So it has
  // copies of all that it needs.
  auto compile = [this, key, context = JobContext(context), request = std::move(request),
                  fields = LogScope::Current()](const SingleFlight::Waiters& waiters) mutable {
    const LogScope scope(fields);
    // Another compile of this key may have ended since the caller looked.
    if (std::optional<Result> stored = FindResult(key, context)) return *std::move(stored);
    context.cancelled = waiters.gone;
    context.priority = waiters.priority;
    return CompileAndStore(key, request, context, waiters.progress);
  };
  // A rebuild must share nobody's compile, so it goes under a name that no other has.
  const Digest name = context.cache_use == CacheUse::kNever
                          ? KeyBuilder("rebuild/1").Add("order", context.order).Finish()
                          : key;
  Result result = flights_.Join(name, caller, std::move(compile));
  if (result.artifact.ok()) NameToolchain(WholeToolchain(context).id(), *result.artifact);
  return result;
}

absl::Status CompileService::CountOutcome(const Result& result) {
  const absl::Status& status = result.artifact.status();
  if (status.ok()) {
    Count(result.hit ? "hits" : "misses");
  } else if (absl::IsInvalidArgument(status)) {
    Count("rejections");
  } else if (!result.failed_stage.empty()) {
    Count("faults");
  } else {
    return status;
  }
  Count("requests");
  return absl::OkStatus();
}

absl::StatusOr<JobContext> CompileService::ContextFor(const Request& request) {
  CUBINET_ASSIGN_OR_RETURN(JobContext context, engine_.ContextFor(request));
  context.read_input = [this](const Digest& digest) -> absl::StatusOr<std::string> {
    if (auto content = inputs_.Get(digest)) return *std::move(content);
    return MissingInput(digest.Hex());
  };
  return context;
}

absl::Status CompileService::CheckInputs(const Request& request) {
  std::map<Digest, const File*> files;
  std::vector<Digest> digests;
  for (const auto* list : {&request.sources, &request.headers}) {
    for (const File& file : *list) {
      if (!file.content && files.emplace(file.digest, &file).second) digests.push_back(file.digest);
    }
  }
  digests = cache_.Missing(std::move(digests));
  return digests.empty() ? absl::OkStatus() : MissingInput(files[digests[0]]->path);
}

Result CompileService::CompileAndStore(const Digest& key, const Request& request,
                                       JobContext& context, const ProgressCallback& progress) {
  const auto start = std::chrono::steady_clock::now();
  auto [result, targets_compiled] = RunPipeline(
      request, stage_cache_, context, [&](absl::string_view stage, absl::string_view target) {
        Count(absl::StrCat(stage, "_runs"));
        progress(stage, target);
      });
  Count("compiles", targets_compiled);
  result.key = key;
  // A look-up stores nothing, since readers may make one.
  if (context.cache_use == CacheUse::kOnly) return result;
  // A rebuild's content is stored too, since a large one is fetched.
  if (result.artifact.ok()) cache_.PutContent(result.artifact->digest, result.artifact->content);
  if (result.artifact.ok() && context.cache_use != CacheUse::kNever) {
    cache_.PutRecord(key, SerializeResult(result, /*with_content=*/false));
    history_.Remember(key, request, context);
  }
  cache_.Share();

  const absl::string_view failure = result.artifact.status().message();
  spdlog::log(result.failed_stage.empty() ? spdlog::level::info : spdlog::level::err,
              "{:.12} {}: {} ({:.3f} s)", key.Hex(), request.sources[0].path,
              failure.empty() ? "compiled" : std::string(failure.substr(0, failure.find('\n'))),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return result;
}

std::optional<Result> CompileService::FindResult(const Digest& key, const JobContext& context,
                                                 bool* from_bucket) {
  if (context.cache_use == CacheUse::kNever) return std::nullopt;
  std::optional<Result> result = recent_results_.Find(key);
  if (!result) result = ReadResult(key, from_bucket);
  if (result) NameToolchain(WholeToolchain(context).id(), *result->artifact);
  return result;
}

std::optional<Result> CompileService::ReadResult(const Digest& key, bool* from_bucket) {
  const std::optional<std::string> record = cache_.GetRecord(key, from_bucket);
  if (!record) return std::nullopt;
  absl::StatusOr<Result> result = ParseResult(*record);
  if (!result.ok() || !result->artifact.ok()) return std::nullopt;
  std::optional<std::string> content = cache_.GetContent(result->artifact->digest);
  if (!content) return std::nullopt;
  result->artifact->content = *std::move(content);
  result->hit = true;
  recent_results_.Add(key, *result);
  return *std::move(result);
}

Result CompileService::FromCaches(const Request& request, JobContext& context) {
  const Digest key = KeyFor(request, context);
  if (std::optional<Result> cached = FindResult(key, context)) return *std::move(cached);
  // It may differ from an earlier request only in what no stage reads.
  context.cache_use = CacheUse::kOnly;
  Result result = CompileAndStore(key, request, context, nullptr);
  return result.artifact.ok() ? result : Result{.artifact = absl::NotFoundError(""), .key = key};
}

absl::StatusOr<Result> CompileService::Lookup(Request request) {
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(JobContext context, ContextFor(request));
  return FromCaches(request, context);
}

absl::StatusOr<Explanation> CompileService::Explain(Request request) {
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(JobContext context, ContextFor(request));
  const Result result = FromCaches(request, context);
  Explanation explanation = history_.Explain(result.key, request, context);
  explanation.cached = result.artifact.ok();
  if (explanation.cached) {
    explanation.frontend = result.artifact->frontend;
    explanation.frontend_reason = result.artifact->frontend_reason;
  } else if (const auto first = ChooseFrontEnd(request, context); first.ok()) {
    explanation.frontend = first->name;
    explanation.frontend_reason = first->reason;
  }
  return explanation;
}

absl::StatusOr<Request> CompileService::GetRequest(const Digest& key) {
  std::optional<StoredRequest> stored = history_.Find(key);
  if (stored) return std::move(stored->request);
  return absl::NotFoundError("the server knows no request with the key " + key.Hex());
}

absl::Status CompileService::StoreInput(const Digest& digest, absl::string_view content) {
  if (const Digest actual = Digest::Of(content); actual != digest) {
    return Rejected("the content uploaded as ", digest.Hex(), " has the digest ", actual.Hex());
  }
  cache_.PutContent(digest, content);
  Count("uploads");
  Count("uploaded_bytes", content.size());
  return absl::OkStatus();
}

absl::StatusOr<std::string> CompileService::Fetch(const Digest& digest) {
  if (std::optional<std::string> content = cache_.GetContent(digest)) return *std::move(content);
  return absl::NotFoundError(
      absl::StrCat("the server has no content with the digest ", digest.Hex(),
                   cache_.BucketFails() ? ", and its bucket does not answer" : ""));
}

absl::StatusOr<Catalog> CompileService::ListToolchains(bool identify_llvm) {
  Catalog catalog = engine_.toolchains.List().catalog;
  catalog.lifetime_seconds = kCatalogLifetimeSeconds;
  catalog.revisions = OwnRevisions();
  catalog.stage_revisions = AllStageRevisions();
  catalog.server_version = CUBINET_VERSION;
  if (identify_llvm) {
    CUBINET_ASSIGN_OR_RETURN(catalog.llvm, engine_.pool.IdentifyLlvm());
  }
  return catalog;
}

absl::StatusOr<std::string> CompileService::PrepareDefaultWorker() {
  // A server for its clients' own tools alone lacks nothing without a toolchain.
  const Catalog catalog = engine_.toolchains.List().catalog;
  if (!catalog.HasToolchain() && (plans_.is_in_use() || !catalog.toolchains.empty()))
    return engine_.pool.PrepareForSteps();
  CUBINET_ASSIGN_OR_RETURN(const auto toolchain, engine_.toolchains.Find(""));
  CUBINET_RETURN_IF_ERROR(toolchain->Verify(Toolchain::Check::kAllIfTouched));
  return engine_.pool.Prepare(*toolchain);
}

absl::StatusOr<std::string> CompileService::CheckSandbox() {
  const MutexLock lock(sandbox_mutex_);
  if (!sandbox_.empty()) return sandbox_;
  absl::StatusOr<std::string> sandbox = PrepareDefaultWorker();
  // The fault may be the toolchain's, and this worker has none.
  if (!sandbox.ok()) sandbox = engine_.pool.PrepareForSteps();
  sandbox_ = sandbox.value_or("");
  return sandbox;
}

void CompileService::WarmUp(bool with_llvm) {
  const absl::StatusOr<std::string> sandbox = PrepareDefaultWorker();
  if (sandbox.ok()) {
    spdlog::info("sandbox: {}", *sandbox);
  } else {
    spdlog::warn("cannot compile: {}", std::string(sandbox.status().message()));
  }
  if (with_llvm) engine_.pool.IdentifyLlvm().IgnoreError();
}

ServerStats CompileService::Stats() {
  const absl::StatusOr<std::string> sandbox = CheckSandbox();
  ServerStats stats{.sandbox = sandbox.value_or(kNoSandbox)};
  const absl::Status problem = sandbox.ok() ? PrepareDefaultWorker().status() : sandbox.status();
  if (!problem.ok()) stats.problems.emplace_back(problem.message());
  const WorkerPool::Replacements replaced = engine_.pool.replacements();
  if (replaced.count != 0 && std::chrono::steady_clock::now() - replaced.last < kReplacementIsNews)
    stats.problems.emplace_back(
        "a worker died or stopped answering a moment ago, and was replaced");
  const Scheduler::Load load = engine_.scheduler.load();
  const PrecompiledHeaders::Counts precompiled = engine_.precompiled_headers.counts();
  stats.counters = {
      {"jobs_running", load.running},          {"jobs_queued", load.queued},
      {"callers_waiting", flights_.waiting()}, {"stage_hits", stage_cache_.hits()},
      {"jobs_requeued", load.requeued},        {"job_memory_bytes", load.memory_bytes},
      {"pch_builds", precompiled.built},       {"pch_uses", precompiled.used},
      {"pch_bytes", precompiled.bytes},        {"queue_microseconds", load.queue_microseconds},
      {"workers_replaced", replaced.count},    {"jobs_taken", work_taker_.taken()}};
  const PausedFrontEnds::Counts paused = engine_.pool.paused().counts();
  stats.counters.insert({{"front_ends_paused", paused.pauses},
                         {"front_ends_resumed", paused.resumes},
                         {"front_ends_plain", engine_.pool.front_ends().plain_runs()},
                         {"paused_bytes", paused.bytes}});
  for (const auto& [stage, time] : load.run_microseconds)
    stats.counters[stage + "_microseconds"] = time;
  const MutexLock lock(counters_mutex_);
  stats.counters.insert(counters_.begin(), counters_.end());
  return stats;
}

void CompileService::Count(const std::string& counter, uint64_t amount) {
  const MutexLock lock(counters_mutex_);
  counters_[counter] += amount;
}

}  // namespace cubinet
