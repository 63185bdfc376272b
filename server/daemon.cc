#include "server/daemon.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/command_line/command_line.h"

namespace cubinet {
namespace {

// The first caller's ulimit, taskset or nice must not slow or break everybody's compiles. This
// undoes as much of them as the system allows.
void ShedInheritedSettings() {
  umask(077);
  for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  cpu_set_t every_core;
  std::memset(&every_core, 0xff, sizeof every_core);
  sched_setaffinity(0, sizeof every_core, &every_core);
  setpriority(PRIO_PROCESS, 0, 0);
}

}  // namespace

absl::StatusOr<Fd> Detach() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("create a pipe");
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);
  const pid_t child = fork();
  if (child < 0) return SystemError("fork");
  if (child > 0) {
    to_parent.Reset();
    _exit(ReadAll(from_child.get()).value_or("").empty() ? kExitFault : kExitDone);
  }
  ShedInheritedSettings();
  return to_parent;
}

void AnnounceReady(Fd parent, const std::string& log_path) {
  Fd log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!log.valid()) log = Fd(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(log.get(), STDOUT_FILENO);
  dup2(log.get(), STDERR_FILENO);
  WriteAll(parent.get(), "ready").IgnoreError();
}

}  // namespace cubinet
