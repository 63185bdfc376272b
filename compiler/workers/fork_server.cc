#include "compiler/workers/fork_server.h"

#include <link.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <new>

#include "absl/strings/numbers.h"
#include "compiler/sandbox/fork_gate.h"
#include "compiler/sandbox/sandbox.h"
#include "compiler/workers/wire.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

void SetLimit(int resource, uint64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(value, limit.rlim_max);
  setrlimit(resource, &limit);
}

absl::StatusOr<JobResult> RunJob(const Worker& worker, std::vector<Fd>& files) {
  CUBINET_ASSIGN_OR_RETURN(auto order,
                           DecodeJob(ReadFromStart(files[kOrderFile].get()).value_or("?")));
  auto& [job, limits] = order;
  SetLimit(RLIMIT_AS, limits.address_space_bytes);
  SetLimit(RLIMIT_FSIZE, limits.output_bytes);
  if (files.size() > kPrecompiledFile) {
    job.precompiled = std::make_shared<PrecompiledHeader>(
        PrecompiledHeader{.file = std::move(files[kPrecompiledFile])});
  }
  return worker.run(job, {files[kOutputFile].get(), files[kReportFile].get()});
}

absl::Status BecomeStep(const Worker& worker, const std::vector<Fd>& files) {
  CUBINET_ASSIGN_OR_RETURN(auto order,
                           DecodeStep(ReadFromStart(files[kOrderFile].get()).value_or("?")));
  auto& [step, limits] = order;
  SetLimit(RLIMIT_AS, limits.address_space_bytes);
  SetLimit(RLIMIT_FSIZE, limits.output_bytes);
  dup2(files[kOutputFile].get(), STDOUT_FILENO);
  if (dup2(files[kStepSocket].get(), kStepChannel) < 0) return SystemError("pass a socket on");
  for (size_t i = kFirstToolFile; i < files.size(); ++i) step.files.push_back(files[i].get());
  return worker.become_step(step);
}

// Hands the gate, if there can be one, to the pool.
Forks GateForks(int channel) {
  const Fd gate = InstallForkGate();
  const std::vector<int> sent = gate.valid() ? std::vector{gate.get()} : std::vector<int>();
  return SendMessage(channel, "gate", sent).ok() && gate.valid() ? Forks::kGated : Forks::kNone;
}

int JobProcess(const Worker& worker, SandboxMode mode, int channel, bool is_gated) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  SetLimit(RLIMIT_CORE, 0);
  std::set_new_handler([] {
    WriteAll(STDERR_FILENO, "out of memory\n").IgnoreError();
    _exit(kExitWorkerFault);
  });
  // Confined before the job arrives, which keeps this off the request's path.
  const Forks forks = is_gated ? GateForks(channel) : Forks::kNone;
  const absl::Status confined = Confine(mode, worker.visible, forks);
  absl::StatusOr<Message> message = ReceiveMessage(channel);
  if (!message.ok() || message->files.size() <= kReportFile) return kExitWorkerFault;
  std::vector<Fd>& files = message->files;
  dup2(files[kLogFile].get(), STDOUT_FILENO);
  dup2(files[kLogFile].get(), STDERR_FILENO);

  absl::StatusOr<JobResult> result = absl::UnknownError("");
  if (!confined.ok()) {
    result = confined;
  } else if (message->bytes == kStepMessage) {
    result = BecomeStep(worker, files);
  } else {
    result = RunJob(worker, files);
  }
  const absl::Status status =
      result.ok() ? WriteAll(files[kReportFile].get(), EncodeReport(*result)) : result.status();
  // Ending takes a while, so the server is told first.
  if (status.ok() && result->accepted) WriteAll(channel, "done").IgnoreError();
  if (status.ok()) return result->accepted ? 0 : kExitRefused;
  WriteAll(STDERR_FILENO, absl::StrCat(status.message(), "\n")).IgnoreError();
  return absl::IsInvalidArgument(status) ? kExitRefused : kExitWorkerFault;
}

class ForkServer {
 public:
  ForkServer(const Worker& worker, SandboxMode mode) : worker_(worker), mode_(mode) {
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, nullptr);
    signals_ = Fd(signalfd(-1, &child_ended, SFD_NONBLOCK | SFD_CLOEXEC));
  }

  // Job processes die with this one.
  void Run() {
    while (signals_.valid()) {
      std::vector<pollfd> watched = {{kControlFd, POLLIN, 0}, {signals_.get(), POLLIN, 0}};
      for (const auto& [pid, status] : children_) watched.push_back({status.get(), POLLIN, 0});
      if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) return;
      auto child = watched.begin() + 2;
      for (auto& [pid, status] : children_) {
        if ((child++)->revents == 0) continue;
        kill(pid, SIGKILL);
        status.Reset();
      }
      if (watched[1].revents != 0) Reap();
      if (watched[0].revents != 0 && !TakeOrder()) return;
    }
  }

 private:
  bool TakeOrder() {
    absl::StatusOr<Message> order = ReceiveMessage(kControlFd);
    if (!order.ok() || order->files.empty()) return false;
    pid_t pid = 0;
    if (!absl::SimpleAtoi(order->bytes, &pid)) {
      pid = Fork(*order);
    } else if (!IsUnknownChild(pid)) {
      pid = -1;
    }
    if (pid > 0) {
      SendMessage(order->files[0].get(), absl::StrCat(pid)).IgnoreError();
      children_[pid] = std::move(order->files[0]);
    }
    return true;
  }

  pid_t Fork(Message& order) {
    const pid_t pid = fork();
    if (pid != 0) return pid;
    close(kControlFd);
    signals_.Reset();
    children_.clear();
    order.files[0].Reset();
    _exit(JobProcess(worker_, mode_, order.files.at(1).get(), order.bytes == kGatedForkMessage));
  }

  bool IsUnknownChild(pid_t pid) const {
    siginfo_t ignored{};
    return !children_.contains(pid) &&
           waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  }

  void Reap() {
    signalfd_siginfo ignored{};
    while (read(signals_.get(), &ignored, sizeof ignored) > 0) {
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0; children_.erase(pid)) {
      SendMessage(children_[pid].get(), absl::StrCat(status)).IgnoreError();
    }
  }

  const Worker& worker_;
  const SandboxMode mode_;
  Fd signals_;
  std::map<pid_t, Fd> children_;
};

}  // namespace

int ServeJobs(const absl::StatusOr<Worker>& worker, absl::string_view sandbox) {
  absl::StatusOr<SandboxMode> mode = worker.ok() ? ParseSandboxMode(sandbox) : worker.status();
  if (mode.ok()) mode = ChooseSandbox(*mode, worker->visible);
  Greeting greeting{.refusal = std::string(mode.status().message())};
  if (mode.ok()) greeting = {"", std::string(SandboxModeName(*mode)), worker->libraries};
  if (!SendMessage(kControlFd, EncodeGreeting(greeting)).ok()) {
    WriteAll(STDERR_FILENO, "This program is started by cubinetd.\n").IgnoreError();
    return kExitWorkerFault;
  }
  if (!mode.ok()) return kExitWorkerFault;
  ForkServer(*worker, *mode).Run();
  return 0;
}

std::vector<std::string> LoadedLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* list) {
        if (library->dlpi_name[0] == '/') {
          static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace cubinet
