#include "compiler/runners/preprocessors.h"

#include <fcntl.h>

#include "compiler/runners/supervise.h"
#include "core/base/status.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr size_t kMaxKnownHeaders = 10'000;

using Macros = std::set<std::string>;

Digest HeadersKey(const Job& start) {
  KeyBuilder key("preprocessor-headers/1");
  key.Add("place", start.inputs[0].path).Add("start", start.inputs[0].digest);
  for (const File& header : start.headers)
    key.Add("header", header.path).Add("content", header.digest);
  return key.Finish();
}

// The worker verifies each header that NVRTC reads, but GCC reads them itself. So this comes before
// and after it does.
absl::Status VerifyHeaders(const JobContext& context) {
  return context.toolchain->Verify(Toolchain::Check::kAllIfTouched);
}

absl::StatusOr<JobResult> RunWhole(WorkerProcess& worker, const Job& job, const JobContext& context,
                                   const JobLimits& limits) {
  CUBINET_RETURN_IF_ERROR(VerifyHeaders(context));
  absl::StatusOr<JobResult> result = Supervise(worker, job, context, limits);
  CUBINET_RETURN_IF_ERROR(VerifyHeaders(context));
  return result;
}

}  // namespace

// One run of the split form. Aborted if the job must run as it is.
class Preprocessors::Attempt {
 public:
  Attempt(Preprocessors& owner, WorkerProcess& worker, const SplitSource& source,
          const JobContext& context)
      : owner_(owner),
        worker_(worker),
        source_(source),
        context_(context),
        headers_(HeadersKey(source.StartJob({}))) {}

  // Has it start from a paused process where there is one, or else pause where that is safe.
  absl::Status ShareWork() {
    moved_ = owner_.MacrosToMove(source_, headers_);
    for (const PausedFrontEnds::Paused& paused : owner_.paused_.Find(Key())) {
      process_ = owner_.paused_.Resume(paused, worker_);
      if (!process_) continue;
      report_ = paused->report;
      return absl::OkStatus();
    }
    // The check reads all headers once more, so it is only for a source that has come before.
    is_proven_ = owner_.paused_.NoteSeen({Key()})[0];
    bool may_move = moved_.empty();
    if (!may_move && is_proven_) {
      CUBINET_ASSIGN_OR_RETURN(may_move, CheckMoved());
    }
    if (!may_move) moved_.clear();
    wants_pause_ = may_move;
    return absl::OkStatus();
  }

  absl::StatusOr<JobResult> Run() {
    if (!process_) CUBINET_RETURN_IF_ERROR(Start());
    Watch watch(worker_, name_, context_, owner_.limits_);
    const StepAnswerer answer = std::bind_front(&Attempt::Answer, this);
    while (true) {
      CUBINET_ASSIGN_OR_RETURN(const std::optional<int> status, process_->Serve(answer, watch));
      if (status) return Finish(*status);
      process_ = owner_.paused_.AddAndFork(
          {.key = Key(), .process = *std::move(process_), .bytes = input_bytes_, .report = report_},
          is_proven_, worker_);
      if (!process_) return absl::DataLossError("a preprocessor was lost as it paused");
    }
  }

 private:
  Digest Key() const {
    KeyBuilder key("paused-preprocessor/1");
    key.Add("worker", worker_.generation()).Add("headers", headers_);
    key.Add("argument", source_.StartJob(moved_).arguments);
    for (const std::string& macro : moved_) key.Add("moved", macro);
    return key.Finish();
  }

  absl::StatusOr<bool> CheckMoved() {
    CUBINET_ASSIGN_OR_RETURN(const JobResult check,
                             RunWhole(worker_, source_.CheckJob(moved_), context_, owner_.limits_));
    const Macros touched = SplitSource::MacrosTouched(moved_, check);
    owner_.NoteTouched(headers_, touched);
    return touched.empty();
  }

  absl::Status Start() {
    CUBINET_RETURN_IF_ERROR(VerifyHeaders(context_));
    CUBINET_ASSIGN_OR_RETURN(const std::string job,
                             EncodeJob(source_.StartJob(moved_), context_, {}));
    input_bytes_ = job.size();
    CUBINET_ASSIGN_OR_RETURN(const Fd job_file, CreateMemoryFile(job));
    CUBINET_ASSIGN_OR_RETURN(report_file_, CreateMemoryFile());
    const StepJob step{
        .name = name_, .files = {job_file.get(), report_file_.get()}, .is_front_end = true};
    CUBINET_ASSIGN_OR_RETURN(process_, StepProcess::Start(worker_, step, owner_.limits_));
    return absl::OkStatus();
  }

  // Its only call is for the rest of the source. It has read all its headers by then.
  absl::StatusOr<StepReply> Answer(StepCall /*call*/, const std::string& /*name*/) {
    if (report_file_.valid()) {
      CUBINET_ASSIGN_OR_RETURN(report_, ReadFromStart(report_file_.get()));
      report_file_.Reset();
      CUBINET_RETURN_IF_ERROR(VerifyHeaders(context_));
      CUBINET_ASSIGN_OR_RETURN(const JobResult so_far, DecodeReport(report_));
      CUBINET_ASSIGN_OR_RETURN(const bool could_tell,
                               source_.HeadersCouldTell(so_far.headers_read, context_));
      if (could_tell) return absl::AbortedError("a header asks about the main file");
    }
    if (std::exchange(wants_pause_, false) && owner_.paused_.Find(Key()).empty() &&
        owner_.paused_.MakeRoomFor(*process_, input_bytes_, is_proven_))
      return StepReply{.answer = {.order = StepOrder::kPause}};
    CUBINET_ASSIGN_OR_RETURN(const Fd rest, CreateMemoryFile(source_.Rest(moved_)));
    return OpenedReply(rest, O_RDONLY);
  }

  absl::StatusOr<JobResult> Finish(int wait_status) {
    absl::StatusOr<StepResult> outcome = process_->Result(wait_status, name_, owner_.limits_);
    if (!outcome.ok() || outcome->status != 0 || !outcome->err.empty())
      return absl::AbortedError("messages must name the source's own lines");
    CUBINET_ASSIGN_OR_RETURN(JobResult result, DecodeReport(report_));
    result.output = std::move(outcome->out);
    result.accepted = true;
    result.ran = true;
    if (!source_.Join(result)) return absl::AbortedError("the parts cannot be joined");
    return result;
  }

  Preprocessors& owner_;
  WorkerProcess& worker_;
  const SplitSource& source_;
  const JobContext& context_;
  const Digest headers_;
  const std::string name_{StageName(Stage::kPreprocess)};
  Macros moved_;
  bool wants_pause_ = false;
  bool is_proven_ = false;
  std::optional<StepProcess> process_;
  uint64_t input_bytes_ = 0;
  Fd report_file_;
  std::string report_;
};

Macros Preprocessors::MacrosToMove(const SplitSource& source, const Digest& headers) {
  Macros macros = source.movable();
  const MutexLock lock(mutex_);
  if (const auto known = touched_.find(headers); known != touched_.end()) {
    for (const std::string& macro : known->second) macros.erase(macro);
  }
  return macros;
}

void Preprocessors::NoteTouched(const Digest& headers, Macros macros) {
  const MutexLock lock(mutex_);
  if (touched_.size() > kMaxKnownHeaders) touched_.clear();
  touched_[headers].merge(macros);
}

absl::StatusOr<JobResult> Preprocessors::Run(WorkerProcess& worker, const Job& job,
                                             const JobContext& context) {
  const std::optional<SplitSource> source = SplitSource::Of(job);
  if (!source) return RunWhole(worker, job, context, limits_);
  // However many processes it takes, it counts as one run.
  context.on_start();
  JobContext uncounted = context;
  uncounted.on_start = [] {};

  Attempt attempt(*this, worker, *source, uncounted);
  if (context.cache_use != CacheUse::kNever) CUBINET_RETURN_IF_ERROR(attempt.ShareWork());
  absl::StatusOr<JobResult> result = attempt.Run();
  if (absl::IsDataLoss(result.status())) result = Attempt(*this, worker, *source, uncounted).Run();
  return absl::IsAborted(result.status()) ? RunWhole(worker, job, uncounted, limits_) : result;
}

}  // namespace cubinet
