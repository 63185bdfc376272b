#include "compiler/driver/pipeline.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <set>

#include "absl/strings/str_join.h"
#include "compiler/driver/target_build.h"
#include "compiler/stages/diagnostics.h"
#include "compiler/stages/stage_jobs.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

absl::Status CheckTargets(const Request& request, const Toolchain& toolchain) {
  for (const Target& target : request.targets.All()) {
    if (std::ranges::count(toolchain.targets(), target) != 0) continue;
    return Rejected("the toolchain ", toolchain.id().name, " has no target ", target.Name(),
                    target.number() == 101 ? " (CUDA 13 calls it sm_110)" : "", "; it has ",
                    absl::StrJoin(toolchain.targets(), " ",
                                  [](std::string* text, Target known) { *text += known.Name(); }));
  }
  return absl::OkStatus();
}

File FatbinEntry(std::string name, std::string content, Format format) {
  File entry = File::FromContent(std::move(name), std::move(content));
  entry.format = format;
  return entry;
}

class Pipeline {
 public:
  Pipeline(const Request& request, JobRunner& runner, const JobContext& context,
           const ProgressCallback& progress)
      : request_(request), runner_(runner), context_(context), progress_(progress) {
    context_.cancelled = [&] { return failed_ || context.cancelled(); };
  }

  PipelineResult Run() {
    PipelineResult outcome{.result = {.artifact = MakeArtifact(), .hit = true}};
    Result& result = outcome.result;
    const bool only_reads_code = InputOf(request_) == Format::kCubin;
    std::set<std::string> absent;
    for (StageRunner& stages : stage_runners_) {
      absent.merge(stages.absent_headers);
      std::ranges::move(stages.tool_logs, std::back_inserter(result.tool_logs));
      if (!stages.ran) continue;
      result.hit = false;
      if (&stages != packing_ && !only_reads_code) ++outcome.targets_compiled;
    }
    BoundToolLogs(result.tool_logs);
    std::vector<Diagnostic>& said =
        result.artifact.ok() ? result.artifact->warnings : result.diagnostics;
    said = JoinDiagnostics(result.artifact.ok());
    result.absent_headers = {absent.begin(), absent.end()};
    result.failed_stage = failed_stage_;
    return outcome;
  }

 private:
  StageRunner& NewStageRunner(std::string target) {
    return stage_runners_.emplace_back(runner_, request_, context_, std::move(target), progress_);
  }

  std::vector<Diagnostic> JoinDiagnostics(bool succeeded) {
    std::vector<Diagnostic> joined;
    // Targets mostly say the same. A line that one target repeats is still kept each time.
    std::set<std::string> of_earlier_targets;
    for (StageRunner& stages : stage_runners_) {
      std::set<std::string> of_this_target;
      for (Diagnostic& diagnostic : stages.diagnostics) {
        std::string text = diagnostic.ToString();
        if (!of_earlier_targets.contains(text)) joined.push_back(std::move(diagnostic));
        of_this_target.insert(std::move(text));
      }
      of_earlier_targets.merge(of_this_target);
    }
    if (succeeded && !request_.options.no_warnings) {
      for (const absl::string_view flag : OptionsWithoutEffect(request_)) {
        joined.push_back({.severity = Diagnostic::Severity::kWarning,
                          .message = absl::StrCat(flag, " has no effect on this output")});
      }
    }
    BoundDiagnostics(joined);
    return joined;
  }

  // An #if can make targets need different front ends. nvcc's is then the one to name, since the
  // code depends on the host compiler.
  void NoteFrontEnd(const FrontEndChoice& used, Artifact& artifact) const {
    if (artifact.frontend == kNvccFrontEnd) return;
    artifact.frontend = used.name;
    artifact.frontend_reason = used.reason;
    if (used.name == kNvccFrontEnd) artifact.toolchain = WholeToolchain(context_).id();
  }

  absl::StatusOr<Artifact> MakeArtifact() {
    const Toolchain& toolchain = *context_.toolchain;
    CUBINET_RETURN_IF_ERROR(CheckTargets(request_, toolchain));
    CUBINET_ASSIGN_OR_RETURN(const FrontEndChoice front_end, ChooseFrontEnd(request_, context_));
    // The thousands of headers are checked by the stages that read them.
    CUBINET_RETURN_IF_ERROR(toolchain.Verify(Toolchain::Check::kProgramsIfTouched));

    const std::set<Target> targets = request_.targets.All();
    std::vector<std::future<absl::StatusOr<TargetProduct>>> builds;
    builds.reserve(targets.size());
    for (const Target& target : targets) {
      // This thread builds the first target itself.
      builds.push_back(std::async(builds.empty() ? std::launch::deferred : std::launch::async,
                                  BuildTarget, std::cref(request_), target, std::cref(front_end),
                                  std::ref(NewStageRunner(target.Name()))));
    }

    Artifact artifact{
        .format = request_.emit, .targets = request_.targets, .toolchain = toolchain.id()};
    if (request_.emit == Format::kPtx) artifact.targets = {.ptx = targets};
    std::vector<File> entries;
    auto build = builds.begin();
    auto stages = stage_runners_.begin();
    for (const Target& target : targets) {
      absl::StatusOr<TargetProduct> product = build->get();
      failed_stage_ = stages->failed_stage;
      ++build;
      ++stages;
      // The other targets stop, and their futures wait for that as they are destroyed.
      failed_ = !product.ok();
      if (!product.ok()) return product.status();
      NoteFrontEnd(product->front_end, artifact);
      artifact.kernels.insert(artifact.kernels.end(), product->kernels.begin(),
                              product->kernels.end());
      if (request_.emit != Format::kFatbin) {
        artifact.content = std::move(product->output);
        continue;
      }
      if (request_.targets.cubins.contains(target)) {
        entries.push_back(FatbinEntry(target.Name(), std::move(product->output), Format::kCubin));
      }
      if (request_.targets.ptx.contains(target)) {
        entries.push_back(FatbinEntry(target.PtxName(), std::move(product->ptx), Format::kPtx));
      }
    }
    if (request_.emit == Format::kFatbin) {
      packing_ = &NewStageRunner("");
      auto packed = packing_->Run(FatbinJob(request_.options, std::move(entries)), "");
      failed_stage_ = packing_->failed_stage;
      if (!packed.ok()) return packed.status();
      artifact.content = std::move(packed->output);
    }
    artifact.digest = Digest::Of(artifact.content);
    return artifact;
  }

  const Request& request_;
  JobRunner& runner_;
  JobContext context_;
  std::atomic<bool> failed_ = false;
  const ProgressCallback& progress_;
  // One for each target, in their order, and then one that packs the fatbin.
  std::list<StageRunner> stage_runners_;
  StageRunner* packing_ = nullptr;
  std::string failed_stage_;
};

// It is one job, whose output also says whether NVRTC took the program.
PipelineResult RunNvrtcCall(const Request& request, JobRunner& runner, const JobContext& context,
                            const ProgressCallback& progress) {
  StageRunner stages(runner, request, context, "", progress);
  const auto run = [&]() -> absl::StatusOr<Artifact> {
    CUBINET_RETURN_IF_ERROR(context.toolchain->Verify(Toolchain::Check::kProgramsIfTouched));
    const Job job{
        .stage = Stage::kStockNvrtc, .inputs = request.sources, .headers = request.headers};
    CUBINET_ASSIGN_OR_RETURN(JobResult done, stages.Run(job, request.sources[0].path));
    Artifact artifact{.format = request.emit, .toolchain = context.toolchain->id()};
    artifact.digest = Digest::Of(done.output);
    artifact.content = std::move(done.output);
    return artifact;
  };
  Result result{.artifact = run()};
  result.hit = !stages.ran;
  result.failed_stage = stages.failed_stage;
  return {std::move(result), stages.ran ? 1 : 0};
}

}  // namespace

PipelineResult RunPipeline(const Request& request, JobRunner& runner, const JobContext& context,
                           const ProgressCallback& progress) {
  if (InputOf(request) == Format::kNvrtcCall)
    return RunNvrtcCall(request, runner, context, progress);
  return Pipeline(request, runner, context, progress).Run();
}

}  // namespace cubinet
