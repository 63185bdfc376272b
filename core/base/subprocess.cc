#include "core/base/subprocess.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "core/base/fd.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr size_t kChildStackBytes = size_t{64} << 10;
#ifdef __SANITIZE_THREAD__
// TSan takes every clone for a fork. Without shared memory, a failed start shows only as status 1.
constexpr int kCloneFlags = CLONE_VFORK | SIGCHLD;
#else
constexpr int kCloneFlags = CLONE_VM | CLONE_VFORK | SIGCHLD;
#endif

// posix_spawn would do, but before glibc 2.34 it cannot close the other descriptors.
struct Child {
  char* const* arguments;
  char* const* environment;
  const std::vector<Fd>& descriptors;
  bool is_cut_off;
  sigset_t signal_mask;
  // Why the program did not start.
  int error = 0;
};

// It runs in the parent's memory while the parent waits, so it makes only system calls.
__attribute__((no_sanitize("address", "thread"))) int RunChild(void* data) {
  Child& child = *static_cast<Child*>(data);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    if (action.sa_handler == SIG_IGN && !child.is_cut_off) continue;
    action.sa_handler = SIG_DFL;
    sigaction(signal, &action, nullptr);
  }
  int slot = 0;
  for (const Fd& descriptor : child.descriptors) {
    dup2(descriptor.get(), slot);
    ++slot;
  }
  CloseFrom(slot);
  sigset_t mask = child.signal_mask;
  if (child.is_cut_off) sigemptyset(&mask);
  if (!child.is_cut_off || (setsid() >= 0 && chdir("/") == 0)) {
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execve(child.arguments[0], child.arguments, child.environment);
  }
  child.error = errno;
  return 1;
}

}  // namespace

void CloseFrom(int first) {
  if (syscall(__NR_close_range, first, ~0U, 0) == 0) return;
  // Before Linux 5.9. The limit on descriptors may be a billion, so only the open ones are tried.
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 4096> entries;
  for (int64_t size = 0;
       (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (int64_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      const int descriptor = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
      if (descriptor >= first && descriptor != folder) close(descriptor);
      at += entry->d_reclen;
    }
  }
}

std::vector<char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

absl::StatusOr<pid_t> Spawn(const Command& command) {
  // Copies above the target range, so that filling one slot cannot overwrite another's source.
  const int count = static_cast<int>(command.descriptors.size());
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::vector<Fd> copies;
  for (const int descriptor : command.descriptors) {
    copies.emplace_back(fcntl(descriptor < 0 ? null.get() : descriptor, F_DUPFD_CLOEXEC, count));
    if (!copies.back().valid()) return SystemError("duplicate a file descriptor");
  }
  const std::vector<char*> arguments = CStrings(command.arguments);
  std::vector<char*> environment;
  if (command.environment) environment = CStrings(*command.environment);
  Child child{.arguments = arguments.data(),
              .environment = command.environment ? environment.data() : environ,
              .descriptors = copies,
              .is_cut_off = command.environment && !command.stays_here};

  // No handler of ours may run in the child, which shares this process's memory.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &child.signal_mask);
  std::vector<char> stack(kChildStackBytes);
  const pid_t pid = clone(RunChild, stack.data() + stack.size(), kCloneFlags, &child);
  const int error = pid < 0 ? errno : child.error;
  pthread_sigmask(SIG_SETMASK, &child.signal_mask, nullptr);
  if (error == 0) return pid;
  if (pid > 0) WaitForExit(pid);
  errno = error;
  return absl::UnavailableError(SystemError("start " + command.arguments[0]).message());
}

int WaitForExit(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

absl::StatusOr<std::string> RunAndCapture(Command command) {
  CUBINET_ASSIGN_OR_RETURN(const Fd capture, CreateMemoryFile());
  command.descriptors = {-1, capture.get(), capture.get()};
  CUBINET_ASSIGN_OR_RETURN(const pid_t pid, Spawn(command));
  const int status = WaitForExit(pid);
  CUBINET_ASSIGN_OR_RETURN(std::string output, ReadFromStart(capture.get()));
  if (status == 0) return output;
  return absl::UnavailableError(absl::StrCat(command.arguments[0], " ended with status ", status,
                                             ": ", absl::StripAsciiWhitespace(output)));
}

}  // namespace cubinet
