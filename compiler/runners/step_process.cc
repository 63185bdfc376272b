#include "compiler/runners/step_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// The status with which cudafe++ and cicc refuse their input.
constexpr int kFrontEndRefused = 2;

absl::Status SendReply(int socket, const StepReply& reply) {
  std::string bytes(reinterpret_cast<const char*>(&reply.answer), sizeof reply.answer);
  bytes += reply.text;
  std::vector<int> files;
  if (reply.file.valid()) files.push_back(reply.file.get());
  return SendMessage(socket, bytes, files);
}

// What is written to it comes after the content of `file`.
absl::StatusOr<Fd> CopyOf(const Fd& file) {
  CUBINET_ASSIGN_OR_RETURN(const std::string content, ReadFile(PathOfFd(file.get())));
  CUBINET_ASSIGN_OR_RETURN(Fd copy, CreateMemoryFile(content));
  lseek(copy.get(), 0, SEEK_END);
  return copy;
}

// What the server keeps for later must not cost the machine another program. Once the process has
// paused this could not be set any more, so it holds for running front ends too.
void OfferToOomKiller(pid_t pid) {
  const std::string path = absl::StrCat("/proc/", pid, "/oom_score_adj");
  const Fd score(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  WriteAll(score.get(), "1000").IgnoreError();
}

}  // namespace

absl::StatusOr<StepProcess> StepProcess::Start(WorkerProcess& worker, const StepJob& step,
                                               const JobLimits& limits) {
  StepProcess started;
  CUBINET_ASSIGN_OR_RETURN(const Fd order, CreateMemoryFile(EncodeStep(step, limits.OfProcess())));
  CUBINET_ASSIGN_OR_RETURN(started.err_, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(started.out_, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(auto sockets, CreateSocketPair());
  started.socket_ = std::move(sockets.first);
  std::vector<int> sent = {order.get(), started.err_.get(), started.out_.get(),
                           sockets.second.get()};
  sent.insert(sent.end(), step.files.begin(), step.files.end());
  CUBINET_ASSIGN_OR_RETURN(
      started.process_, step.is_front_end ? worker.StartGatedProcess() : worker.TakeJobProcess());
  if (started.process_.gate) OfferToOomKiller(started.process_.pid);
  CUBINET_RETURN_IF_ERROR(SendWork(started.process_, kStepMessage, sent, limits));
  worker.PrepareSpare();
  return started;
}

absl::StatusOr<std::optional<int>> StepProcess::Serve(const StepAnswerer& answer, Watch& watch) {
  bool is_told_to_pause = false;
  while (true) {
    CUBINET_ASSIGN_OR_RETURN(const std::optional<int> status,
                             watch.AwaitEndOr(process_, socket_.get()));
    if (status) return status;
    const absl::StatusOr<Message> message = ReceiveMessage(socket_.get());
    if (!message.ok()) return watch.AwaitEndOr(process_, -1);
    const auto call = static_cast<StepCall>(message->bytes[0]);
    if (call == StepCall::kPaused && is_told_to_pause) return std::nullopt;
    CUBINET_ASSIGN_OR_RETURN(const StepReply reply, answer(call, message->bytes.substr(1)));
    is_told_to_pause = reply.answer.order == StepOrder::kPause;
    // A program that gets no answer ends.
    if (!SendReply(socket_.get(), reply).ok()) socket_.Reset();
  }
}

absl::StatusOr<StepResult> StepProcess::Result(int wait_status, absl::string_view tool,
                                               const JobLimits& limits) const {
  StepResult result{.status = WEXITSTATUS(wait_status)};
  CUBINET_ASSIGN_OR_RETURN(result.out, ReadFromStart(out_.get()));
  CUBINET_ASSIGN_OR_RETURN(result.err, ReadFromStart(err_.get()));
  CUBINET_RETURN_IF_ERROR(CheckEnding(wait_status, tool, kFrontEndRefused, result.err, limits));
  return result;
}

uint64_t StepProcess::HeldBytes() const {
  return ResidentBytes(process_.pid) + lseek(out_.get(), 0, SEEK_END) +
         lseek(err_.get(), 0, SEEK_END);
}

bool StepProcess::MayPause() const {
  const std::string status = ReadFile(absl::StrCat("/proc/", process_.pid, "/status")).value_or("");
  return process_.gate != nullptr && absl::StrContains(status, "\nThreads:\t1\n");
}

absl::StatusOr<StepProcess> StepProcess::Fork(WorkerProcess& worker) const {
  StepProcess fork;
  CUBINET_ASSIGN_OR_RETURN(fork.out_, CopyOf(out_));
  CUBINET_ASSIGN_OR_RETURN(fork.err_, CopyOf(err_));
  CUBINET_ASSIGN_OR_RETURN(auto sockets, CreateSocketPair());
  fork.socket_ = std::move(sockets.first);
  NoteSenders(fork.socket_.get());
  const auto order = [&] {
    const Fd theirs = std::move(sockets.second);
    return SendMessage(socket_.get(), "f", {theirs.get(), fork.out_.get(), fork.err_.get()}).ok();
  };
  if (!process_.gate->AllowOne(process_.pid, order, kWorkerPatience))
    return absl::UnavailableError("a paused step does not answer");

  const bool has_answered = WaitUntilReadable(fork.socket_.get(), kWorkerPatienceMilliseconds);
  absl::StatusOr<JobProcess> adopted =
      worker.Adopt(has_answered ? ReceiveSender(fork.socket_.get()) : 0);
  // A process may have been made that nobody watches. It ends with the worker's group.
  if (!adopted.ok()) return worker.GiveUp();
  fork.process_ = *std::move(adopted);
  fork.process_.gate = process_.gate;
  return fork;
}

absl::StatusOr<StepResult> Supervise(WorkerProcess& worker, const StepJob& step,
                                     const JobContext& context, const JobLimits& limits) {
  CUBINET_ASSIGN_OR_RETURN(StepProcess process, StepProcess::Start(worker, step, limits));
  context.on_start();
  Watch watch(worker, step.name, context, limits);
  CUBINET_ASSIGN_OR_RETURN(const std::optional<int> status, process.Serve(step.answer, watch));
  return process.Result(*status, step.name, limits);
}

}  // namespace cubinet
