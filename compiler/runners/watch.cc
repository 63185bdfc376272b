#include "compiler/runners/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

constexpr std::chrono::milliseconds kCheckInterval{20};
constexpr size_t kLogBytesInFault = 2000;
// Resident memory is polled, which gives a clear message. This catches a sudden leap, and leaves
// room for what is mapped and never touched.
constexpr uint64_t kAddressSpaceSlack = uint64_t{8} << 30;

template <typename... Pieces>
absl::Status Fault(absl::string_view tool, const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(tool, " ", pieces...));
}

// A worker has a session of its own, which Linux may schedule as a group with its own value.
void SetNiceness(pid_t pid, uint32_t niceness) {
  setpriority(PRIO_PROCESS, pid, static_cast<int>(niceness));
  const Fd group(open(absl::StrCat("/proc/", pid, "/autogroup").c_str(), O_WRONLY | O_CLOEXEC));
  WriteAll(group.get(), absl::StrCat(niceness)).IgnoreError();
}

}  // namespace

ProcessLimits JobLimits::OfProcess() const {
  return {memory_bytes + kAddressSpaceSlack, output_bytes};
}

Watch::Watch(WorkerProcess& worker, absl::string_view tool, const JobContext& context,
             const JobLimits& limits)
    : worker_(worker), tool_(tool), context_(context), limits_(limits) {}

absl::Status Watch::CheckLimits(const JobProcess& process) {
  const Clock::time_point now = Clock::now();
  if (now - last_check_ < kCheckInterval) return absl::OkStatus();
  last_check_ = now;
  if (context_.cancelled()) return absl::CancelledError("nobody waits for this compile");
  if (now - start_ > limits_.time)
    return Fault(tool_, "timed out after ", limits_.time.count(), " s (cubinetd --job-timeout)");
  const uint64_t resident = ResidentBytes(process.pid);
  // An ended process has no memory. Only its worker can say how it ended.
  if (resident != 0) last_seen_running_ = now;
  if (now - last_seen_running_ > kWorkerPatience) return worker_.GiveUp();
  context_.on_memory(resident);
  if (resident <= limits_.memory_bytes) return absl::OkStatus();
  return Fault(tool_, "needs more than its ", limits_.memory_bytes >> 20,
               " MiB of memory (cubinetd --job-memory and --memory)");
}

absl::StatusOr<std::optional<int>> Watch::AwaitEndOr(const JobProcess& process, int socket) {
  std::array watched = {pollfd{process.status.get(), POLLIN, 0}, pollfd{socket, POLLIN, 0}};
  while (true) {
    poll(watched.data(), watched.size(), kCheckInterval.count());
    if (watched[0].revents != 0) break;
    CUBINET_RETURN_IF_ERROR(CheckLimits(process));
    if (watched[1].revents != 0) return std::nullopt;
  }
  const absl::StatusOr<Message> message = ReceiveMessage(process.status.get());
  int status = 0;
  if (message.ok() && absl::SimpleAtoi(message->bytes, &status)) return status;
  worker_.NoteEnded();
  return Fault(tool_, "was killed along with its worker");
}

absl::Status SendWork(const JobProcess& process, const char* message, const std::vector<int>& files,
                      const JobLimits& limits) {
  if (limits.niceness != 0) SetNiceness(process.pid, limits.niceness);
  return SendMessage(process.channel.get(), message, files);
}

absl::Status CheckEnding(int wait_status, absl::string_view tool, int last_refusal_status,
                         absl::string_view log, const JobLimits& limits) {
  log = absl::StripAsciiWhitespace(log);
  const std::string tail = absl::StrCat(
      log.empty() ? "" : ":\n", log.substr(log.size() - std::min(log.size(), kLogBytesInFault)));
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    if (signal == SIGXFSZ) return TooMuchOutput(tool, limits);
    return Fault(tool, signal == SIGKILL ? "was killed" : "crashed", " (signal ", signal, ", ",
                 strsignal(signal), ")", tail);
  }
  const int code = WEXITSTATUS(wait_status);
  const bool is_refusal = code <= last_refusal_status || code == 255;
  if (code == 0 || (is_refusal && !ToolBlamesItself(log))) return absl::OkStatus();
  return Fault(tool, "failed with status ", code, tail);
}

absl::Status TooMuchOutput(absl::string_view tool, const JobLimits& limits) {
  return Fault(tool, "wrote more than its limit of ", limits.output_bytes,
               " bytes (cubinetd --job-output)");
}

absl::Status WroteNothing(absl::string_view tool) {
  return Fault(tool, "reported success and wrote nothing");
}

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

}  // namespace cubinet
