#include "compiler/runners/worker_process.h"

#include <poll.h>

#include <atomic>
#include <csignal>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

constexpr int kStartMilliseconds = 60000;
// Otherwise each fork would look up the same symbols.
constexpr const char* kBindOnce = "LD_BIND_NOW=1";
// A compiler's heap grows by hundreds of megabytes, which costs far less in huge pages.
constexpr const char* kHugeHeap =
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432";

absl::StatusOr<std::string> ReceiveGreeting(int socket) {
  if (!WaitUntilReadable(socket, kStartMilliseconds)) {
    return absl::UnavailableError("the worker does not answer");
  }
  CUBINET_ASSIGN_OR_RETURN(Message message, ReceiveMessage(socket));
  return std::move(message.bytes);
}

uint64_t NextGeneration() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

bool WaitUntilReadable(int fd, int milliseconds) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

WorkerProcess::WorkerProcess(pid_t pid, Fd control)
    : pid_(pid), control_(std::move(control)), generation_(NextGeneration()) {}

WorkerProcess::~WorkerProcess() {
  kill(-pid_, SIGKILL);
  WaitForExit(pid_);
}

absl::StatusOr<std::shared_ptr<WorkerProcess>> WorkerProcess::Start(
    std::vector<std::string> arguments) {
  CUBINET_ASSIGN_OR_RETURN(auto sockets, CreateSocketPair());
  CUBINET_ASSIGN_OR_RETURN(const Fd log, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(const pid_t pid,
                           Spawn({.arguments = arguments,
                                  .environment = {{"LC_ALL=C", "TZ=UTC0", kBindOnce, kHugeHeap}},
                                  .descriptors = {-1, -1, log.get(), sockets.second.get()}}));
  sockets.second.Reset();
  std::shared_ptr<WorkerProcess> worker(new WorkerProcess(pid, std::move(sockets.first)));
  const absl::StatusOr<std::string> greeting = ReceiveGreeting(worker->control_.get());
  if (!greeting.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(arguments[0], " did not start: ", ReadFromStart(log.get()).value_or("")));
  }
  CUBINET_ASSIGN_OR_RETURN(worker->greeting_, DecodeGreeting(*greeting));
  if (!worker->greeting_.refusal.empty()) {
    return absl::FailedPreconditionError(worker->greeting_.refusal);
  }
  worker->PrepareSpare();
  return worker;
}

bool WorkerProcess::Alive() const {
  return !given_up_ && !has_ended_ && !WaitUntilReadable(control_.get(), 0);
}

absl::Status WorkerProcess::GiveUp() {
  given_up_ = true;
  kill(-pid_, SIGKILL);
  return absl::UnavailableError("the worker does not answer");
}

absl::StatusOr<JobProcess> WorkerProcess::AwaitFork(JobProcess process) {
  if (!WaitUntilReadable(process.status.get(), kWorkerPatienceMilliseconds)) return GiveUp();
  CUBINET_ASSIGN_OR_RETURN(const Message pid, ReceiveMessage(process.status.get()));
  if (!absl::SimpleAtoi(pid.bytes, &process.pid) || WaitUntilReadable(process.status.get(), 0)) {
    return absl::UnavailableError("a job process ended before it had a job");
  }
  return process;
}

absl::StatusOr<JobProcess> WorkerProcess::OrderFork(const char* kind) {
  CUBINET_ASSIGN_OR_RETURN(auto channel, CreateSocketPair());
  CUBINET_ASSIGN_OR_RETURN(auto status, CreateSocketPair());
  CUBINET_RETURN_IF_ERROR(
      SendMessage(control_.get(), kind, {status.second.get(), channel.second.get()}));
  return JobProcess{.channel = std::move(channel.first), .status = std::move(status.first)};
}

absl::StatusOr<JobProcess> WorkerProcess::StartGatedProcess() {
  CUBINET_ASSIGN_OR_RETURN(JobProcess ordered, OrderFork(kGatedForkMessage));
  CUBINET_ASSIGN_OR_RETURN(JobProcess process, AwaitFork(std::move(ordered)));
  if (!WaitUntilReadable(process.channel.get(), kWorkerPatienceMilliseconds)) return GiveUp();
  CUBINET_ASSIGN_OR_RETURN(Message gate, ReceiveMessage(process.channel.get()));
  if (!gate.files.empty()) process.gate = std::make_shared<ForkGate>(std::move(gate.files[0]));
  return process;
}

absl::StatusOr<JobProcess> WorkerProcess::Adopt(pid_t pid) {
  CUBINET_ASSIGN_OR_RETURN(auto status, CreateSocketPair());
  CUBINET_RETURN_IF_ERROR(SendMessage(control_.get(), absl::StrCat(pid), {status.second.get()}));
  status.second.Reset();
  return AwaitFork({.status = std::move(status.first)});
}

void WorkerProcess::PrepareSpare() {
  const MutexLock lock(mutex_);
  if (spare_) return;
  if (absl::StatusOr<JobProcess> ordered = OrderFork(kForkMessage); ordered.ok())
    spare_ = *std::move(ordered);
}

absl::StatusOr<JobProcess> WorkerProcess::TakeJobProcess() {
  std::optional<JobProcess> spare;
  {
    const MutexLock lock(mutex_);
    spare.swap(spare_);
  }
  if (spare) {
    if (auto process = AwaitFork(*std::move(spare)); process.ok()) return process;
  }
  CUBINET_ASSIGN_OR_RETURN(JobProcess ordered, OrderFork(kForkMessage));
  return AwaitFork(std::move(ordered));
}

}  // namespace cubinet
