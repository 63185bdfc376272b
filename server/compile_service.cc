#include "server/compile_service.h"

#include <spdlog/spdlog.h>

#include <chrono>

#include "base/status.h"
#include "compiler/pipeline.h"
#include "proto/convert.h"
#include "proto/normalize.h"

namespace cubinet {
namespace {

constexpr uint32_t kCatalogLifetimeSeconds = 60;

absl::Status MissingInput(absl::string_view what) {
  return absl::NotFoundError(
      absl::StrCat("the server does not have the input ", what, "; upload it"));
}

}  // namespace

CompileService::CompileService(const EngineSettings& settings, Store& store)
    : store_(store), engine_(settings), stage_cache_(engine_.scheduler, store) {
  for (const char* counter : {"requests", "hits", "misses", "compiles", "rejections", "faults",
                              "uploads", "uploaded_bytes"}) {
    counters_[counter] = 0;
  }
  for (int stage = 0; stage <= static_cast<int>(Stage::kDisassemble); ++stage) {
    counters_[absl::StrCat(StageName(static_cast<Stage>(stage)), "_runs")] = 0;
  }
}

absl::StatusOr<Result> CompileService::Compile(Request request, const Caller& caller) {
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(JobContext context, engine_.ContextFor(request));
  const Digest key = KeyFor(request, context);

  std::optional<Result> result = FindResult(key, *context.toolchain);
  if (!result) {
    for (const auto* files : {&request.sources, &request.headers}) {
      for (const File& file : *files) {
        if (!file.content && !store_.HasContent(file.digest)) return MissingInput(file.path);
      }
    }
    result = flights_.Join(
        key, caller,
        [this, key, request = std::move(request), context](
            std::function<bool()> abandoned, const ProgressCallback& progress) mutable {
          context.cancelled = std::move(abandoned);
          return CompileAndStore(key, request, context, progress);
        });
    if (result->artifact.ok()) result->artifact->toolchain = context.toolchain->id();
  }

  const absl::Status& status = result->artifact.status();
  if (status.ok()) {
    Count(result->hit ? "hits" : "misses");
  } else if (absl::IsInvalidArgument(status)) {
    Count("rejections");
  } else if (!result->failed_stage.empty()) {
    Count("faults");
  } else {
    return status;
  }
  Count("requests");
  return *std::move(result);
}

Result CompileService::CompileAndStore(const Digest& key, const Request& request,
                                       JobContext& context, const ProgressCallback& progress) {
  // A flight for this key may have landed between the caller's look-up and this one's start.
  if (std::optional<Result> cached = FindResult(key, *context.toolchain)) return *std::move(cached);
  context.read_input = [this](const Digest& digest) -> absl::StatusOr<std::string> {
    if (auto content = store_.GetContent(digest)) return *std::move(content);
    return MissingInput(digest.Hex());
  };
  const auto start = std::chrono::steady_clock::now();
  auto [result, targets_compiled] = RunPipeline(
      request, stage_cache_, context, [&](absl::string_view stage, absl::string_view target) {
        Count(absl::StrCat(stage, "_runs"));
        progress(stage, target);
      });
  Count("compiles", targets_compiled);
  result.key = key;
  if (result.artifact.ok()) {
    store_.PutContent(result.artifact->digest, result.artifact->content);
    store_.PutRecord(key, SerializeResult(result, /*with_content=*/false));
  }

  const absl::string_view failure = result.artifact.status().message();
  spdlog::log(result.failed_stage.empty() ? spdlog::level::info : spdlog::level::err,
              "{:.12} {}: {} ({:.3f} s)", key.Hex(), request.sources[0].path,
              failure.empty() ? "compiled" : std::string(failure.substr(0, failure.find('\n'))),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return result;
}

std::optional<Result> CompileService::FindResult(const Digest& key, const Toolchain& toolchain) {
  const std::optional<std::string> record = store_.GetRecord(key);
  if (!record) return std::nullopt;
  absl::StatusOr<Result> result = ParseResult(*record);
  if (!result.ok() || !result->artifact.ok()) return std::nullopt;
  std::optional<std::string> content = store_.GetContent(result->artifact->digest);
  if (!content) return std::nullopt;
  result->artifact->content = *std::move(content);
  // The name is not in the key, and the same files can go by several.
  result->artifact->toolchain = toolchain.id();
  result->hit = true;
  return *std::move(result);
}

absl::StatusOr<Result> CompileService::Lookup(Request request) {
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(const JobContext context, engine_.ContextFor(request));
  const Digest key = KeyFor(request, context);
  return FindResult(key, *context.toolchain)
      .value_or(Result{.artifact = absl::NotFoundError(""), .key = key});
}

absl::Status CompileService::StoreInput(const Digest& digest, absl::string_view content) {
  if (const Digest actual = Digest::Of(content); actual != digest) {
    return Rejected("the content uploaded as ", digest.Hex(), " has the digest ", actual.Hex());
  }
  store_.PutContent(digest, content);
  Count("uploads");
  Count("uploaded_bytes", content.size());
  return absl::OkStatus();
}

absl::StatusOr<std::string> CompileService::Fetch(const Digest& digest) {
  if (std::optional<std::string> content = store_.GetContent(digest)) return *std::move(content);
  return absl::NotFoundError("the server has no content with the digest " + digest.Hex());
}

absl::StatusOr<Catalog> CompileService::ListToolchains(bool identify_llvm) {
  Catalog catalog = engine_.toolchains.List().catalog;
  catalog.lifetime_seconds = kCatalogLifetimeSeconds;
  catalog.stage_revisions = AllStageRevisions();
  catalog.server_version = CUBINET_VERSION;
  if (identify_llvm) {
    CUBINET_ASSIGN_OR_RETURN(catalog.llvm, engine_.pool.IdentifyLlvm());
  }
  return catalog;
}

absl::StatusOr<std::string> CompileService::PrepareDefaultWorker() {
  CUBINET_ASSIGN_OR_RETURN(const auto toolchain, engine_.toolchains.Find(""));
  CUBINET_RETURN_IF_ERROR(toolchain->Verify(Toolchain::Check::kAllIfTouched));
  return engine_.pool.Prepare(*toolchain);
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
  const absl::StatusOr<std::string> sandbox = PrepareDefaultWorker();
  ServerStats stats{.sandbox = sandbox.value_or("unavailable")};
  if (!sandbox.ok()) stats.problems.emplace_back(sandbox.status().message());
  if (const std::string problem = store_.Problem(); !problem.empty()) {
    stats.problems.push_back("new results are not being stored: " + problem);
  }
  const Scheduler::Load load = engine_.scheduler.load();
  const PrecompiledHeaders::Counts precompiled = engine_.precompiled_headers.counts();
  stats.counters = {
      {"jobs_running", load.running},          {"jobs_queued", load.queued},
      {"callers_waiting", flights_.waiting()}, {"stage_hits", stage_cache_.hits()},
      {"pch_builds", precompiled.built},       {"pch_uses", precompiled.used},
      {"pch_bytes", precompiled.bytes},        {"damaged_entries", store_.damaged_entries()}};
  const std::scoped_lock lock(counters_mutex_);
  stats.counters.insert(counters_.begin(), counters_.end());
  return stats;
}

void CompileService::Count(const std::string& counter, uint64_t amount) {
  const std::scoped_lock lock(counters_mutex_);
  counters_[counter] += amount;
}

}  // namespace cubinet
