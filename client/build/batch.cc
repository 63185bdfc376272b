#include "client/build/batch.h"

#include <iostream>
#include <set>

#include "client/build/disassembler.h"
#include "client/build/progress.h"
#include "client/manifest/compile_kernel.h"
#include "client/manifest/manifest_entries.h"
#include "core/base/in_order.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

class Batch {
 public:
  Batch(Session& session, const Manifest& manifest, const BatchSettings& settings)
      : session_(session),
        settings_(settings),
        disassembler_(session),
        work_(WorkOf(manifest)),
        progress_(work_.size()) {}

  BatchEnd Run(const std::function<absl::Status(KernelOutcome&)>& take) {
    KernelOutcome outcome;
    const auto produce = [&](size_t index) {
      return RunJob(*work_[index].first, work_[index].second);
    };
    ProduceInOrder(work_.size(), settings_.jobs, produce, [&](size_t index, TargetOutcome job) {
      outcome.kernel = work_[index].first;
      outcome.jobs.push_back(std::move(job));
      if (index + 1 < work_.size() && work_[index + 1].first == outcome.kernel) return true;
      Finish(outcome);
      if (const absl::Status taken = take(outcome); !taken.ok()) {
        Complain(taken);
        end_.complete = false;
      }
      outcome = {};
      return end_.complete;
    });
    if (const absl::Status same =
            end_.complete ? session_.Sources()->CheckUnchanged() : absl::OkStatus();
        !same.ok()) {
      Complain(same);
      end_.complete = false;
    }
    return end_;
  }

 private:
  static std::vector<std::pair<const ManifestKernel*, std::string>> WorkOf(
      const Manifest& manifest) {
    std::vector<std::pair<const ManifestKernel*, std::string>> work;
    for (const ManifestKernel& kernel : manifest.kernels) {
      for (std::string& target : kernel.targets.Names())
        work.emplace_back(&kernel, std::move(target));
    }
    return work;
  }

  bool IsFailure(const absl::Status& status) const {
    const bool stops_short = settings_.depth == LookupDepth::kServerCache;
    return !status.ok() && !(stops_short && absl::IsNotFound(status));
  }

  absl::Status CheckRules(const ManifestKernel& kernel, const Result& result) {
    CUBINET_RETURN_IF_ERROR(CheckRulesApply(kernel.rules, !kernel.targets.cubins.empty()));
    CUBINET_ASSIGN_OR_RETURN(const std::vector<Entry> entries, EntriesOf(kernel, {result}, {}));
    return disassembler_.CheckRules(kernel.rules, entries);
  }

  TargetOutcome RunJob(const ManifestKernel& kernel, const std::string& target) {
    const auto start = std::chrono::steady_clock::now();
    // Ids that differ only in punctuation must not share a file.
    const std::string reproducer =
        settings_.reproducer_prefix.empty()
            ? ""
            : absl::StrCat(settings_.reproducer_prefix, ".", PlainNames().For(kernel.id), "-",
                           Digest::Of(kernel.id).Hex().substr(0, 6), ".", target, ".repro");
    TargetOutcome job{target, CompileKernel(session_, kernel, target, settings_.depth, reproducer)};
    job.status = job.result.artifact.status();
    if (job.status.ok() && settings_.check_rules && !kernel.rules.empty())
      job.status = CheckRules(kernel, job.result);
    job.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    progress_.Count(job.result.artifact.ok() && !job.result.hit, IsFailure(job.status));
    return job;
  }

  void Finish(KernelOutcome& outcome) {
    const ManifestKernel& kernel = *outcome.kernel;
    if (std::ranges::all_of(outcome.jobs,
                            [](const TargetOutcome& job) { return job.status.ok(); })) {
      std::vector<Result> results;
      results.reserve(outcome.jobs.size());
      for (const TargetOutcome& job : outcome.jobs) results.push_back(job.result);
      const absl::StatusOr<Digest> source = SourceDigestOf(session_, kernel);
      absl::StatusOr<std::vector<Entry>> entries =
          source.ok() ? EntriesOf(kernel, results, *source) : source.status();
      outcome.jobs[0].status = entries.status();
      if (entries.ok()) outcome.entries = *std::move(entries);
    }
    for (const TargetOutcome& job : outcome.jobs) Report(kernel, job);
  }

  void Report(const ManifestKernel& kernel, const TargetOutcome& job) {
    const Result& result = job.result;
    // Variants of one source repeat each other's warnings.
    for (const Diagnostic& diagnostic :
         result.artifact.ok() ? result.artifact->warnings : result.diagnostics) {
      if (!shown_.insert(Digest::Of(diagnostic.ToString())).second) continue;
      progress_.Clear();
      std::cerr << diagnostic.ToString() + "\n";
    }
    if (!IsFailure(job.status) || hopeless_) return;
    absl::Status status = job.status;
    const bool rejected = absl::IsInvalidArgument(status);
    if (rejected && !result.diagnostics.empty())
      status = Rejected(status.message().substr(0, status.message().find('\n')));
    Complain(WithContext(status, absl::StrCat(kernel.place, kernel.id.empty() ? "" : ": ",
                                              kernel.id, " for ", job.target)));
    // With no server, the other kernels would only fail in the same way.
    hopeless_ = !rejected && result.failed_stage.empty();
    if (hopeless_ || !settings_.keep_going) end_.complete = false;
  }

  void Complain(const absl::Status& status) {
    progress_.Clear();
    std::cerr << absl::StrCat("cubinet: ", status.message(), "\n");
    if (end_.gravest_failure.ok() || !absl::IsInvalidArgument(status))
      end_.gravest_failure = status;
  }

  Session& session_;
  const BatchSettings& settings_;
  Disassembler disassembler_;
  const std::vector<std::pair<const ManifestKernel*, std::string>> work_;
  Progress progress_;
  std::set<Digest> shown_;
  bool hopeless_ = false;
  BatchEnd end_;
};

}  // namespace

BatchEnd RunBatch(Session& session, const Manifest& manifest, const BatchSettings& settings,
                  const std::function<absl::Status(KernelOutcome&)>& take) {
  return Batch(session, manifest, settings).Run(take);
}

}  // namespace cubinet
