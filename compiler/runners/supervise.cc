#include "compiler/runners/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "compiler/stages/known_errors.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr int kWatchMilliseconds = 20;
constexpr uint64_t kMaxPrecompiledBytes = uint64_t{2} << 30;
// The status with which cudafe++ and cicc refuse their input.
constexpr int kFrontEndRefused = 2;
constexpr size_t kLogBytesInFault = 2000;
// Resident memory is polled, which gives a clear message. This catches a sudden leap, and leaves
// room for what is mapped and never touched.
constexpr uint64_t kAddressSpaceSlack = uint64_t{8} << 30;

// Without the libraries that jobs share, nor a precompiled header that is only mapped.
uint64_t ResidentBytes(pid_t pid) {
  const std::string text = ReadFile(absl::StrCat("/proc/", pid, "/statm")).value_or("");
  const std::vector<absl::string_view> pages = absl::StrSplit(text, ' ');
  uint64_t resident = 0;
  uint64_t shared = 0;
  if (pages.size() < 3 || !absl::SimpleAtoi(pages[1], &resident) ||
      !absl::SimpleAtoi(pages[2], &shared))
    return 0;
  return (resident - std::min(resident, shared)) * sysconf(_SC_PAGESIZE);
}

template <typename... Pieces>
absl::Status Fault(absl::string_view tool, const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(tool, " ", pieces...));
}

absl::Status TooMuchOutput(absl::string_view tool, const JobLimits& limits) {
  return Fault(tool, "wrote more than its limit of ", limits.output_bytes,
               " bytes (cubinetd --job-output)");
}

// A worker has a session of its own, which Linux may schedule as a group with its own value.
void SetNiceness(pid_t pid, uint32_t niceness) {
  setpriority(PRIO_PROCESS, pid, static_cast<int>(niceness));
  const Fd group(open(absl::StrCat("/proc/", pid, "/autogroup").c_str(), O_WRONLY | O_CLOEXEC));
  WriteAll(group.get(), absl::StrCat(niceness)).IgnoreError();
}

// Returns the wait status. With `takes_done`, the word of the process stands for its end.
absl::StatusOr<int> Watch(WorkerProcess& worker, const JobProcess& process, absl::string_view tool,
                          bool takes_done, const JobContext& context, const JobLimits& limits) {
  const auto deadline = std::chrono::steady_clock::now() + limits.time;
  auto last_seen_running = std::chrono::steady_clock::now();
  std::array watched = {pollfd{process.status.get(), POLLIN, 0},
                        pollfd{takes_done ? process.channel.get() : -1, POLLIN, 0}};
  while (poll(watched.data(), watched.size(), kWatchMilliseconds) <= 0 || watched[0].revents == 0) {
    if (watched[1].revents != 0) {
      // A job that says "done" has succeeded, and its process need not be waited for. One that
      // became another program just closes the channel.
      if (char done = 0; read(watched[1].fd, &done, 1) == 1) return 0;
      watched[1] = {.fd = -1};
    }
    if (context.cancelled()) return absl::CancelledError("nobody waits for this compile");
    if (std::chrono::steady_clock::now() > deadline) {
      return Fault(tool, "timed out after ", limits.time.count(), " s (cubinetd --job-timeout)");
    }
    const uint64_t resident = ResidentBytes(process.pid);
    // An ended process has no memory. Only its worker can say how it ended.
    if (resident != 0) last_seen_running = std::chrono::steady_clock::now();
    if (std::chrono::steady_clock::now() - last_seen_running > kWorkerPatience)
      return worker.GiveUp();
    context.on_memory(resident);
    if (resident > limits.memory_bytes) {
      return Fault(tool, "needs more than its ", limits.memory_bytes >> 20,
                   " MiB of memory (cubinetd --job-memory and --memory)");
    }
  }
  const absl::StatusOr<Message> message = ReceiveMessage(process.status.get());
  int status = 0;
  if (!message.ok() || !absl::SimpleAtoi(message->bytes, &status)) {
    return Fault(tool, "was killed along with its worker");
  }
  return status;
}

absl::Status CheckEnding(int status, absl::string_view tool, int last_refusal_status,
                         absl::string_view log, const JobLimits& limits) {
  log = absl::StripAsciiWhitespace(log);
  const std::string tail = absl::StrCat(
      log.empty() ? "" : ":\n", log.substr(log.size() - std::min(log.size(), kLogBytesInFault)));
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    if (signal == SIGXFSZ) return TooMuchOutput(tool, limits);
    return Fault(tool, signal == SIGKILL ? "was killed" : "crashed", " (signal ", signal, ", ",
                 strsignal(signal), ")", tail);
  }
  const int code = WEXITSTATUS(status);
  const bool is_refusal = code <= last_refusal_status || code == 255;
  if (code == 0 || (is_refusal && !ToolBlamesItself(log))) return absl::OkStatus();
  return Fault(tool, "failed with status ", code, tail);
}

ProcessLimits LimitsOfProcess(const JobLimits& limits) {
  return {limits.memory_bytes + kAddressSpaceSlack, limits.output_bytes};
}

absl::StatusOr<JobProcess> Start(WorkerProcess& worker, const std::vector<int>& files,
                                 const JobContext& context, const JobLimits& limits) {
  CUBINET_ASSIGN_OR_RETURN(JobProcess process, worker.TakeJobProcess());
  if (limits.niceness != 0) SetNiceness(process.pid, limits.niceness);
  CUBINET_RETURN_IF_ERROR(SendMessage(process.channel.get(), "job", files));
  worker.PrepareSpare();
  context.on_start();
  return process;
}

// Until the program has ended, or an answer has failed.
absl::Status AnswerCalls(const StepJob& step, int socket) {
  while (true) {
    const absl::StatusOr<Message> call = ReceiveMessage(socket);
    if (!call.ok()) return absl::OkStatus();
    CUBINET_ASSIGN_OR_RETURN(
        const StepReply reply,
        step.answer(static_cast<StepCall>(call->bytes[0]), call->bytes.substr(1)));
    std::string bytes(reinterpret_cast<const char*>(&reply.answer), sizeof reply.answer);
    bytes += reply.text;
    std::vector<int> files;
    if (reply.file.valid()) files.push_back(reply.file.get());
    if (!SendMessage(socket, bytes, files).ok()) return absl::OkStatus();
  }
}

}  // namespace

absl::StatusOr<JobResult> Supervise(WorkerProcess& worker, const Job& job,
                                    const JobContext& context, const JobLimits& limits) {
  const absl::string_view tool = StageName(job.stage);
  const int last_refusal_status = RowOf(job.stage).last_refusal_status;
  ProcessLimits process_limits = LimitsOfProcess(limits);
  if (job.precompile || job.precompiled) process_limits.output_bytes = kMaxPrecompiledBytes;
  CUBINET_ASSIGN_OR_RETURN(const std::string order, EncodeJob(job, context, process_limits));
  std::vector<Fd> files(kFirstNamedOutput + job.named_outputs.size());
  std::vector<int> sent;
  for (size_t i = 0; i < files.size(); ++i) {
    CUBINET_ASSIGN_OR_RETURN(files[i],
                             CreateMemoryFile(i == kOrderFile ? absl::string_view(order) : ""));
    sent.push_back(files[i].get());
  }
  if (job.precompiled && job.precompiled->worker_generation == worker.generation()) {
    sent.push_back(job.precompiled->file.get());
  }

  CUBINET_ASSIGN_OR_RETURN(const JobProcess process, Start(worker, sent, context, limits));
  // A precompiled header can be sealed only once its maker has gone.
  CUBINET_ASSIGN_OR_RETURN(
      const int status,
      Watch(worker, process, tool, /*takes_done=*/!job.precompile, context, limits));

  CUBINET_ASSIGN_OR_RETURN(const std::string log, ReadFromStart(files[kLogFile].get()));
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, tool, last_refusal_status, log, limits));
  CUBINET_ASSIGN_OR_RETURN(const std::string report, ReadFromStart(files[kReportFile].get()));
  if (report.size() > limits.output_bytes) return TooMuchOutput(tool, limits);
  CUBINET_ASSIGN_OR_RETURN(JobResult result, DecodeReport(report));
  result.log += log;
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, tool, last_refusal_status, result.log, limits));
  result.accepted = status == 0;
  result.ran = true;

  for (size_t i = 0; i < job.named_outputs.size(); ++i) {
    CUBINET_ASSIGN_OR_RETURN(result.named_outputs[job.named_outputs[i]],
                             ReadFromStart(files[kFirstNamedOutput + i].get()));
  }
  Fd& output = files[kOutputFile];
  if (result.accepted && job.precompile) {
    // Later jobs share it, so none of them may change it.
    if (fcntl(output.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
      return SystemError("seal a precompiled header");
    }
    const auto size = static_cast<uint64_t>(lseek(output.get(), 0, SEEK_END));
    result.precompiled = std::make_shared<PrecompiledHeader>(
        PrecompiledHeader{std::move(output), size, worker.generation()});
  } else if (result.accepted && result.output.empty() && !job.traits.only_checks) {
    CUBINET_ASSIGN_OR_RETURN(result.output, ReadFromStart(output.get()));
    if (result.output.empty()) return Fault(tool, "reported success and wrote nothing");
  }
  return result;
}

absl::StatusOr<StepResult> Supervise(WorkerProcess& worker, const StepJob& step,
                                     const JobContext& context, const JobLimits& limits) {
  CUBINET_ASSIGN_OR_RETURN(const Fd order,
                           CreateMemoryFile(EncodeStep(step, LimitsOfProcess(limits))));
  CUBINET_ASSIGN_OR_RETURN(const Fd err, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(const Fd out, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(auto sockets, CreateSocketPair());
  std::vector<int> sent = {order.get(), err.get(), out.get(), sockets.second.get()};
  sent.insert(sent.end(), step.files.begin(), step.files.end());
  CUBINET_ASSIGN_OR_RETURN(const JobProcess process, Start(worker, sent, context, limits));
  sockets.second.Reset();

  const int socket = sockets.first.get();
  std::future<absl::Status> answered = std::async(std::launch::async, [&] {
    // A program that gets no answer ends.
    const absl::Cleanup hang_up = [&] { shutdown(socket, SHUT_RDWR); };
    return AnswerCalls(step, socket);
  });
  const absl::StatusOr<int> status =
      Watch(worker, process, step.name, /*takes_done=*/false, context, limits);
  shutdown(socket, SHUT_RDWR);
  CUBINET_RETURN_IF_ERROR(answered.get());
  CUBINET_RETURN_IF_ERROR(status.status());

  StepResult result{.status = WEXITSTATUS(*status)};
  CUBINET_ASSIGN_OR_RETURN(result.out, ReadFromStart(out.get()));
  CUBINET_ASSIGN_OR_RETURN(result.err, ReadFromStart(err.get()));
  CUBINET_RETURN_IF_ERROR(CheckEnding(*status, step.name, kFrontEndRefused, result.err, limits));
  return result;
}

}  // namespace cubinet
