#include "server/fleet/work_sender.h"

#include <spdlog/spdlog.h>

#include "compiler/workers/wire.h"
#include "core/base/status.h"
#include "plan/terms.h"
#include "server/fleet/work_messages.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kPauseAfterFailure{1};
constexpr std::chrono::minutes kFailureIsNews{1};

}  // namespace

Scheduler::WorkElsewhere WorkSender::OfferJob(const Job& job, const JobContext& context,
                                              JobResult& result) {
  const std::optional<Conversation> node = FindPlace(Demand::Of(job), context);
  if (!node) return nullptr;
  return [this, node, &job, &context, &result]() -> absl::Status {
    std::map<Digest, const File*> files;
    for (const std::vector<File>* list : {&job.inputs, &job.headers}) {
      for (const File& file : *list) files.emplace(file.digest, &file);
    }
    const ReadContent read = [&](const Digest& digest) {
      const auto file = files.find(digest);
      return file != files.end() ? ContentOf(*file->second, context) : Rejected("it is no input");
    };
    FleetMessage work;
    *work.mutable_job() = ToMessage(job, context);
    CUBINET_ASSIGN_OR_RETURN(const Answer answer, Run(*node, work, read, context));
    absl::StatusOr<JobResult> report =
        DecodeReport(answer.outputs.empty() ? "" : answer.outputs[0]);
    if (answer.outputs.size() != 1 || !report.ok()) return absl::UnavailableError("no report came");
    result = *std::move(report);
    result.accepted = answer.outcome.job_accepted();
    result.ran = true;
    return absl::OkStatus();
  };
}

Scheduler::WorkElsewhere WorkSender::OfferStep(const ReadyStep& ready, const Demand& demand,
                                               const JobContext& context, DoneStep& done) {
  const std::optional<Conversation> node = FindPlace(demand, context);
  if (!node) return nullptr;
  return [this, node, &ready, &context, &done]() -> absl::Status {
    const auto read =
        [&](const Digest& digest) -> absl::StatusOr<std::shared_ptr<const std::string>> {
      std::optional<std::string> content = cache_.GetContent(digest);
      if (!content) return absl::NotFoundError("an input has been evicted");
      return std::make_shared<const std::string>(*std::move(content));
    };
    FleetMessage work;
    *work.mutable_step() = ToMessage(ready);
    CUBINET_ASSIGN_OR_RETURN(const Answer answer, Run(*node, work, read, context));
    const fleet::v1::Outcome& outcome = answer.outcome;
    if (outcome.step_record().outputs_size() != ready.step.outputs_size())
      return absl::UnavailableError("no record came");
    for (int i = 0; i < outcome.outputs_size(); ++i)
      cache_.PutContent(DigestFromBytes(outcome.outputs(i)), answer.outputs[i]);
    done = {outcome.step_record(), outcome.step_trace()};
    return absl::OkStatus();
  };
}

std::optional<Conversation> WorkSender::FindPlace(const Demand& demand, const JobContext& context) {
  {
    const MutexLock lock(mutex_);
    if (Clock::now() < paused_until_) return std::nullopt;
  }
  Conversation node = proxy_->Call(context.cancelled);
  FleetMessage offer;
  *offer.mutable_offer() = ToMessage(demand);
  const absl::Status written = node.write(offer);
  const absl::StatusOr<FleetMessage> answer =
      written.ok() ? node.Expect(FleetMessage::kIsTaken) : written;
  if (!context.cancelled()) NoteFailure(answer.status());
  if (!answer.ok() || !answer->is_taken()) return std::nullopt;
  return node;
}

absl::StatusOr<WorkSender::Answer> WorkSender::Run(const Conversation& node,
                                                   const FleetMessage& work,
                                                   const ReadContent& read,
                                                   const JobContext& context) {
  ++sent_;
  absl::StatusOr<Answer> answer = Exchange(node, work, read, context);
  if (answer.ok() && !answer->outcome.fault().empty())
    return absl::InternalError(answer->outcome.fault());
  if (answer.ok()) return answer;
  if (!context.cancelled()) {
    ++returned_;
    spdlog::warn("a job has come back: {:.500}", std::string(answer.status().message()));
    const MutexLock lock(mutex_);
    // That node may give every job back, and each goes only once.
    paused_until_ = Clock::now() + kPauseAfterFailure;
  }
  return absl::UnavailableError(answer.status().message());
}

absl::StatusOr<WorkSender::Answer> WorkSender::Exchange(const Conversation& node,
                                                        const FleetMessage& work,
                                                        const ReadContent& read,
                                                        const JobContext& context) {
  CUBINET_RETURN_IF_ERROR(node.write(work));
  CUBINET_ASSIGN_OR_RETURN(const FleetMessage lack, node.Expect(FleetMessage::kWanted));
  for (const std::string& digest : lack.wanted().digests()) {
    CUBINET_ASSIGN_OR_RETURN(const auto content, read(DigestFromBytes(digest)));
    CUBINET_RETURN_IF_ERROR(node.SendContent(*content));
  }
  context.on_start();
  CUBINET_ASSIGN_OR_RETURN(FleetMessage end, node.Expect(FleetMessage::kOutcome));
  Answer answer{std::move(*end.mutable_outcome())};
  for (const std::string& digest : answer.outcome.outputs()) {
    CUBINET_ASSIGN_OR_RETURN(answer.outputs.emplace_back(),
                             node.ReceiveContent(DigestFromBytes(digest)));
  }
  return answer;
}

void WorkSender::NoteFailure(const absl::Status& status) {
  const MutexLock lock(mutex_);
  if (!status.ok() && status != failure_)
    spdlog::warn("work stays on this node: {:.500}", std::string(status.message()));
  failure_ = status;
  failed_at_ = Clock::now();
  if (!status.ok()) paused_until_ = failed_at_ + kPauseAfterFailure;
}

std::map<std::string, uint64_t> WorkSender::Counters() const {
  return {{"jobs_sent", sent_}, {"jobs_returned", returned_}};
}

std::string WorkSender::Problem() const {
  const MutexLock lock(mutex_);
  if (failure_.ok() || Clock::now() > failed_at_ + kFailureIsNews) return "";
  return absl::StrCat("no node behind ", proxy_->address(),
                      " has taken the last job that was offered: ", failure_.message());
}

}  // namespace cubinet
