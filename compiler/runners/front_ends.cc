#include "compiler/runners/front_ends.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/base/status.h"
#include "core/types/key_builder.h"
#include "core/types/prefix_digests.h"

namespace cubinet {
namespace {

// A fork pays for copying the pages that it writes. Reading less text than this, or than that share
// of what the paused process has read, is no dearer.
constexpr size_t kLeastGain = size_t{256} << 10;
constexpr size_t kLeastShare = 8;
constexpr size_t kMaxSettings = 10'000;

// It has what the neutral form changes: nested headers, a source that names them, and a private
// symbol, whose name holds the module id.
constexpr const char* kTrialText = R"(# 0 "trial/source.cu"
# 0 "<built-in>"
# 1 "trial/source.cu"
# 1 "trial/outer.h" 1
# 1 "trial/inner.h" 1 3 4
typedef int Number;
# 2 "trial/outer.h" 2

namespace { __attribute__((device)) Number hidden; }
inline __attribute__((device)) Number next() { return ++hidden; }
# 2 "trial/source.cu" 2
__attribute__((global)) void kernel(Number* number) { *number = next(); }
)";

absl::Status NeedsPlainForm() { return absl::AbortedError("the plain form is needed"); }

// A limit or the server would have ended any other run in the same way.
bool HasCrashed(int wait_status) {
  return WIFSIGNALED(wait_status) && WTERMSIG(wait_status) != SIGKILL &&
         WTERMSIG(wait_status) != SIGXFSZ;
}

absl::StatusOr<Digest> DigestOf(const FrontEndResult& result) {
  KeyBuilder key("front-end-result/1");
  key.Add("status", result.outcome.status);
  key.Add("out", result.outcome.out).Add("err", result.outcome.err);
  for (const auto& [path, file] : result.written) {
    CUBINET_ASSIGN_OR_RETURN(const std::string content, ReadFromStart(file.get()));
    key.Add("path", path).Add("content", content);
  }
  return key.Finish();
}

}  // namespace

// One run of a front end on one form of its input. Aborted if a guard objects to the neutral form,
// and DataLoss if it paused and could not be forked.
class FrontEnds::Attempt {
 public:
  Attempt(FrontEnds& owner, WorkerProcess& worker, const FrontEndJob& job,
          const FrontEndInput& input, const JobContext& context)
      : owner_(owner),
        worker_(worker),
        job_(job),
        input_(input),
        context_(context),
        files_(input, job.step.answer) {}

  // Has it start from a paused process where there is one, and pause where that may serve others.
  absl::Status ShareWork(const Digest& setting) {
    const std::vector<Digest> keys = KeysOfCuts(setting);
    const std::vector<bool> were_seen = owner_.paused_.NoteSeen(keys);
    for (size_t cut = keys.size(); cut > 0 && !process_; --cut)
      CUBINET_RETURN_IF_ERROR(Resume(keys[cut - 1], input_.cuts[cut - 1]));
    if (keys.empty()) return absl::OkStatus();

    // After the longest start that another text has had, and where the next is likely to part.
    const size_t shared =
        std::ranges::find(were_seen.rbegin(), were_seen.rend(), true).base() - were_seen.begin();
    if (shared != 0) PlanPause({keys[shared - 1], input_.cuts[shared - 1], /*is_proven=*/true});
    const size_t guess = input_.likeliest_cut;
    PlanPause({keys[guess], input_.cuts[guess], /*is_proven=*/false});
    return absl::OkStatus();
  }

  absl::StatusOr<FrontEndResult> Run() {
    if (!process_) {
      StepJob step = job_.step;
      step.arguments = input_.arguments;
      step.is_front_end = is_neutral();
      CUBINET_ASSIGN_OR_RETURN(process_, StepProcess::Start(worker_, step, owner_.limits_));
    }
    Watch watch(worker_, job_.step.name, context_, owner_.limits_);
    const StepAnswerer answer = std::bind_front(&Attempt::Answer, this);
    while (true) {
      CUBINET_ASSIGN_OR_RETURN(const std::optional<int> status, process_->Serve(answer, watch));
      if (status) return Finish(*status);
      CUBINET_RETURN_IF_ERROR(KeepPausedAndGoOn());
    }
  }

 private:
  struct Pause {
    Digest key;
    size_t offset = 0;
    bool is_proven = false;
  };

  bool is_neutral() const { return !input_.real_paths.empty(); }

  std::vector<Digest> KeysOfCuts(const Digest& setting) const {
    std::vector<Digest> keys = PrefixDigests(input_.text, input_.cuts);
    for (size_t i = 0; i < keys.size(); ++i) {
      KeyBuilder key("paused-front-end/1");
      key.Add("setting", setting).Add("text", keys[i]);
      keys[i] = key.Add("bound", std::min(input_.bind_offset, input_.cuts[i])).Finish();
    }
    return keys;
  }

  // It is no error if there is nothing to resume.
  absl::Status Resume(const Digest& key, size_t offset) {
    for (const PausedFrontEnds::Paused& paused : owner_.paused_.Find(key)) {
      if (files_.AgreesWith(paused->exchanges)) process_ = owner_.paused_.Resume(paused, worker_);
      if (process_) return files_.Resume(offset, paused->exchanges);
    }
    return absl::OkStatus();
  }

  void PlanPause(const Pause& pause) {
    const size_t from = pauses_.empty() ? files_.offset() : pauses_.back().offset;
    if (pause.offset < from + std::max(kLeastGain, from / kLeastShare)) return;
    pauses_.push_back(pause);
    files_.AddStop(pause.offset);
  }

  absl::StatusOr<StepReply> Answer(StepCall call, const std::string& name) {
    const bool is_at_pause =
        call == StepCall::kMoreText && !pauses_.empty() && pauses_[0].offset == files_.offset();
    if (!is_at_pause) return files_.Answer(call, name);
    pause_ = pauses_[0];
    pauses_.erase(pauses_.begin());
    if (!IsWorthPausing()) return files_.Answer(call, name);
    return StepReply{.answer = {.order = StepOrder::kPause}};
  }

  bool IsWorthPausing() {
    // A job that ran beside this one may have got here first.
    for (const PausedFrontEnds::Paused& other : owner_.paused_.Find(pause_.key)) {
      if (other->exchanges == files_.exchanges()) return false;
    }
    return !files_.HasWritten() &&
           owner_.paused_.MakeRoomFor(*process_, pause_.offset, pause_.is_proven);
  }

  absl::Status KeepPausedAndGoOn() {
    process_ = owner_.paused_.AddAndFork(
        {pause_.key, files_.exchanges(), *std::move(process_), pause_.offset}, pause_.is_proven,
        worker_);
    if (!process_) return absl::DataLossError("a front end was lost as it paused");
    return files_.Resume(pause_.offset, files_.exchanges());
  }

  absl::StatusOr<FrontEndResult> Finish(int wait_status) {
    if (is_neutral() && HasCrashed(wait_status)) return NeedsPlainForm();
    CUBINET_ASSIGN_OR_RETURN(StepResult outcome,
                             process_->Result(wait_status, job_.step.name, owner_.limits_));
    if (is_neutral()) {
      // A tool that reads in some other way would have taken the first piece for all.
      CUBINET_ASSIGN_OR_RETURN(const bool has_used, files_.HasUsedPlaceholder(outcome));
      if (has_used || !files_.HasReadAll()) return NeedsPlainForm();
    }
    return FrontEndResult{std::move(outcome), files_.TakeWritten()};
  }

  FrontEnds& owner_;
  WorkerProcess& worker_;
  const FrontEndJob& job_;
  const FrontEndInput& input_;
  const JobContext& context_;
  FrontEndFiles files_;
  std::optional<StepProcess> process_;
  // Those that lie ahead, in order; and the last that was reached.
  std::vector<Pause> pauses_;
  Pause pause_;
};

absl::StatusOr<bool> FrontEnds::TakesNeutralForm(WorkerProcess& worker, const FrontEndJob& job,
                                                 const Digest& setting, const JobContext& context) {
  if (const MutexLock lock(mutex_); tried_settings_.contains(setting)) return true;
  FrontEndJob trial = job;
  trial.text = kTrialText;
  const FrontEndInput plain_input = FrontEndInput::Plain(trial);
  const FrontEndInput neutral_input = FrontEndInput::Neutral(trial).value_or(plain_input);
  const absl::StatusOr<FrontEndResult> plain =
      Attempt(*this, worker, trial, plain_input, context).Run();
  const absl::StatusOr<FrontEndResult> neutral =
      Attempt(*this, worker, trial, neutral_input, context).Run();
  CUBINET_RETURN_IF_ERROR(plain.status());
  if (!absl::IsAborted(neutral.status())) CUBINET_RETURN_IF_ERROR(neutral.status());
  const bool is_same =
      neutral.ok() && plain->outcome.status == 0 && DigestOf(*plain) == DigestOf(*neutral);

  // A failure may be due to this job's own files or names, so it decides nothing for another.
  if (!is_same) return false;
  const MutexLock lock(mutex_);
  if (tried_settings_.size() > kMaxSettings) tried_settings_.clear();
  tried_settings_.insert(setting);
  return true;
}

absl::StatusOr<FrontEndResult> FrontEnds::Run(WorkerProcess& worker, const FrontEndJob& job,
                                              const JobContext& context) {
  // However many processes it takes, it counts as one run.
  context.on_start();

  if (const std::optional<FrontEndInput> input = FrontEndInput::Neutral(job)) {
    KeyBuilder key("front-end-setting/1");
    key.Add("worker", worker.generation()).Add("tool", job.tool).Add("argument", input->arguments);
    const Digest setting = key.Finish();
    CUBINET_ASSIGN_OR_RETURN(const bool takes_it, TakesNeutralForm(worker, job, setting, context));
    if (takes_it) {
      Attempt attempt(*this, worker, job, *input, context);
      if (context.cache_use != CacheUse::kNever)
        CUBINET_RETURN_IF_ERROR(attempt.ShareWork(setting));
      absl::StatusOr<FrontEndResult> result = attempt.Run();
      if (absl::IsDataLoss(result.status()))
        result = Attempt(*this, worker, job, *input, context).Run();
      if (!absl::IsAborted(result.status())) return result;
    }
  }
  ++plain_runs_;
  const FrontEndInput plain = FrontEndInput::Plain(job);
  return Attempt(*this, worker, job, plain, context).Run();
}

}  // namespace cubinet
