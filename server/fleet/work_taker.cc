#include "server/fleet/work_taker.h"

#include "compiler/workers/wire.h"
#include "core/base/status.h"
#include "core/base/ticker.h"
#include "plan/terms.h"
#include "server/fleet/work_messages.h"
#include "server/plans/check_plan.h"

namespace cubinet {
namespace {

absl::Status SayIsTaken(const Conversation& sender, bool is_taken) {
  FleetMessage message;
  message.set_is_taken(is_taken);
  return sender.write(message);
}

// While it lives, the sender can tell a long compile from a node that hangs.
Ticker Heartbeat(const Conversation& sender) {
  return {std::chrono::seconds(1), [&] { sender.write({}).IgnoreError(); }};
}

}  // namespace

void WorkTaker::Answer::AddOutput(const Digest& digest, std::string content) {
  outcome.add_outputs(std::string(digest.bytes()));
  outputs.push_back(std::move(content));
}

absl::Status WorkTaker::Serve(const Conversation& sender, std::function<bool()> cancelled) {
  CUBINET_ASSIGN_OR_RETURN(const FleetMessage offer, sender.Expect(FleetMessage::kOffer));
  // If memory runs short, this node's own jobs stay.
  const JobContext context{.cancelled = std::move(cancelled),
                           .on_start = [this] { ++taken_; },
                           .priority = [] { return Priority::kBatch; }};
  Answer answer;
  const std::optional<absl::Status> status = engine_.scheduler.RunIfFree(
      FromMessage(offer.offer()), context, [&](const JobContext& watched) {
        CUBINET_RETURN_IF_ERROR(SayIsTaken(sender, true));
        CUBINET_ASSIGN_OR_RETURN(const FleetMessage work, sender.read());
        return work.has_job() ? RunJob(sender, work.job(), watched, answer)
                              : RunStep(sender, work.step(), watched, answer);
      });
  if (!status) return SayIsTaken(sender, false);
  if (absl::IsInternal(*status)) {
    answer = {};
    answer.outcome.set_fault(std::string(status->message()));
  } else if (!status->ok()) {
    return *status;
  }
  FleetMessage end;
  *end.mutable_outcome() = std::move(answer.outcome);
  CUBINET_RETURN_IF_ERROR(sender.write(end));
  for (const std::string& output : answer.outputs)
    CUBINET_RETURN_IF_ERROR(sender.SendContent(output));
  return absl::OkStatus();
}

absl::Status WorkTaker::FetchLacking(const Conversation& sender, std::vector<Digest> digests) {
  std::erase_if(digests, [&](const Digest& digest) { return cache_.store().HasContent(digest); });
  FleetMessage message;
  fleet::v1::Wanted& wanted = *message.mutable_wanted();
  for (const Digest& digest : digests) wanted.add_digests(std::string(digest.bytes()));
  CUBINET_RETURN_IF_ERROR(sender.write(message));
  for (const Digest& digest : digests) {
    CUBINET_ASSIGN_OR_RETURN(const std::string content, sender.ReceiveContent(digest));
    cache_.store().PutContent(digest, content);
  }
  return absl::OkStatus();
}

absl::Status WorkTaker::RunJob(const Conversation& sender, const fleet::v1::Job& message,
                               JobContext context, Answer& answer) {
  CUBINET_ASSIGN_OR_RETURN(Job job, FromMessage(message));
  CUBINET_ASSIGN_OR_RETURN(context.toolchain,
                           engine_.toolchains.Find(DigestFromBytes(message.toolchain()).Hex()));
  context.llvm = DigestFromBytes(message.llvm());
  context.read_input = [this](const Digest& digest) -> absl::StatusOr<std::string> {
    if (std::optional<std::string> content = cache_.GetContent(digest)) return *std::move(content);
    return absl::NotFoundError("an input was evicted at once");
  };
  CUBINET_RETURN_IF_ERROR(FetchLacking(sender, ContentFor(message)));

  const Ticker heartbeat = Heartbeat(sender);
  for (File& input : job.inputs) {
    CUBINET_ASSIGN_OR_RETURN(input.content, ContentOf(input, context));
  }
  // It has its place, so it enters the stack of runners below the scheduler.
  CUBINET_ASSIGN_OR_RETURN(const JobResult result, engine_.precompiled_headers.Run(job, context));
  answer.outcome.set_job_accepted(result.accepted);
  std::string report = EncodeReport(result);
  const Digest digest = Digest::Of(report);
  answer.AddOutput(digest, std::move(report));
  return absl::OkStatus();
}

absl::Status WorkTaker::RunStep(const Conversation& sender, const fleet::v1::Step& message,
                                const JobContext& context, Answer& answer) {
  const v1::Plan& plan = message.plan();
  CUBINET_RETURN_IF_ERROR(CheckPlan(plan));
  const int index = static_cast<int>(message.index());
  if (index < 0 || index >= plan.steps_size() ||
      plan.steps(index).inputs_size() != message.inputs_size())
    return Rejected("the step is not one of its plan");
  PlanTree tree(plan);
  const ReadyStep ready{
      plan, tree, plan.steps(index), {message.inputs().begin(), message.inputs().end()}};
  if (ready.Key(/*exact_lines=*/true).bytes() != message.key())
    return absl::FailedPreconditionError("this node runs steps in another way");
  CUBINET_RETURN_IF_ERROR(FetchLacking(sender, ContentFor(ready)));

  const Ticker heartbeat = Heartbeat(sender);
  const auto keep = [&](const Digest& digest, const std::string& content) {
    cache_.store().PutContent(digest, content);
    answer.AddOutput(digest, content);
  };
  CUBINET_ASSIGN_OR_RETURN(DoneStep done, steps_.RunNow(ready, context, keep));
  *answer.outcome.mutable_step_record() = std::move(done.record);
  *answer.outcome.mutable_step_trace() = std::move(done.trace);
  return absl::OkStatus();
}

}  // namespace cubinet
