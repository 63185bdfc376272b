#include "compiler/runners/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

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
absl::Status Fault(const Job& job, const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(StageName(job.stage), " ", pieces...));
}

absl::Status TooMuchOutput(const Job& job, const JobLimits& limits) {
  return Fault(job, "wrote more than its limit of ", limits.output_bytes,
               " bytes (cubinetd --job-output)");
}

// A worker has a session of its own, which Linux may schedule as a group with its own value.
void SetNiceness(pid_t pid, uint32_t niceness) {
  setpriority(PRIO_PROCESS, pid, static_cast<int>(niceness));
  const Fd group(open(absl::StrCat("/proc/", pid, "/autogroup").c_str(), O_WRONLY | O_CLOEXEC));
  WriteAll(group.get(), absl::StrCat(niceness)).IgnoreError();
}

// Returns the wait status.
absl::StatusOr<int> Watch(WorkerProcess& worker, const JobProcess& process, const Job& job,
                          const JobContext& context, const JobLimits& limits) {
  const auto deadline = std::chrono::steady_clock::now() + limits.time;
  auto last_seen_running = std::chrono::steady_clock::now();
  // A precompiled header can be sealed only once its maker has gone.
  std::array watched = {pollfd{process.status.get(), POLLIN, 0},
                        pollfd{job.precompile ? -1 : process.channel.get(), POLLIN, 0}};
  while (poll(watched.data(), watched.size(), kWatchMilliseconds) <= 0 || watched[0].revents == 0) {
    if (watched[1].revents != 0) {
      // A job that says "done" has succeeded, and its process need not be waited for. One that
      // became another program just closes the channel.
      if (char done = 0; read(watched[1].fd, &done, 1) == 1) return 0;
      watched[1] = {.fd = -1};
    }
    if (context.cancelled()) return absl::CancelledError("nobody waits for this compile");
    if (std::chrono::steady_clock::now() > deadline) {
      return Fault(job, "timed out after ", limits.time.count(), " s (cubinetd --job-timeout)");
    }
    const uint64_t resident = ResidentBytes(process.pid);
    // An ended process has no memory. Only its worker can say how it ended.
    if (resident != 0) last_seen_running = std::chrono::steady_clock::now();
    if (std::chrono::steady_clock::now() - last_seen_running > kWorkerPatience)
      return worker.GiveUp();
    context.on_memory(resident);
    if (resident > limits.memory_bytes) {
      return Fault(job, "needs more than its ", limits.memory_bytes >> 20,
                   " MiB of memory (cubinetd --job-memory and --memory)");
    }
  }
  const absl::StatusOr<Message> message = ReceiveMessage(process.status.get());
  int status = 0;
  if (!message.ok() || !absl::SimpleAtoi(message->bytes, &status)) {
    return Fault(job, "was killed along with its worker");
  }
  return status;
}

absl::Status CheckEnding(int status, const Job& job, absl::string_view log,
                         const JobLimits& limits) {
  log = absl::StripAsciiWhitespace(log);
  const std::string tail = absl::StrCat(
      log.empty() ? "" : ":\n", log.substr(log.size() - std::min(log.size(), kLogBytesInFault)));
  if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    if (signal == SIGXFSZ) return TooMuchOutput(job, limits);
    return Fault(job, signal == SIGKILL ? "was killed" : "crashed", " (signal ", signal, ", ",
                 strsignal(signal), ")", tail);
  }
  const int code = WEXITSTATUS(status);
  const bool is_refusal =
      code == kExitRefused || code == 255 || code == RowOf(job.stage).refusal_status;
  if (code == 0 || (is_refusal && !ToolBlamesItself(log))) return absl::OkStatus();
  return Fault(job, "failed with status ", code, tail);
}

}  // namespace

absl::StatusOr<JobResult> Supervise(WorkerProcess& worker, const Job& job,
                                    const JobContext& context, const JobLimits& limits) {
  CUBINET_ASSIGN_OR_RETURN(
      const std::string order,
      EncodeJob(job, context,
                {limits.memory_bytes + kAddressSpaceSlack,
                 job.precompile || job.precompiled ? kMaxPrecompiledBytes : limits.output_bytes}));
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

  CUBINET_ASSIGN_OR_RETURN(const JobProcess process, worker.TakeJobProcess());
  if (limits.niceness != 0) SetNiceness(process.pid, limits.niceness);
  CUBINET_RETURN_IF_ERROR(SendMessage(process.channel.get(), "job", sent));
  worker.PrepareSpare();
  context.on_start();
  CUBINET_ASSIGN_OR_RETURN(const int status, Watch(worker, process, job, context, limits));

  CUBINET_ASSIGN_OR_RETURN(const std::string log, ReadFromStart(files[kLogFile].get()));
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, job, log, limits));
  CUBINET_ASSIGN_OR_RETURN(const std::string report, ReadFromStart(files[kReportFile].get()));
  if (report.size() > limits.output_bytes) return TooMuchOutput(job, limits);
  CUBINET_ASSIGN_OR_RETURN(JobResult result, DecodeReport(report));
  result.log += log;
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, job, result.log, limits));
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
    if (result.output.empty()) return Fault(job, "reported success and wrote nothing");
  }
  return result;
}

}  // namespace cubinet
