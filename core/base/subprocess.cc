#include "core/base/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "core/base/fd.h"
#include "core/base/status.h"

namespace cubinet {

std::vector<char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

absl::StatusOr<pid_t> Spawn(const Command& command) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };

  // Copies above the target range, so that filling one slot cannot overwrite another's source.
  const int count = static_cast<int>(command.descriptors.size());
  std::vector<Fd> copies;
  for (int slot = 0; slot < count; ++slot) {
    if (command.descriptors[slot] < 0) {
      posix_spawn_file_actions_addopen(&actions, slot, "/dev/null", O_RDWR, 0);
      continue;
    }
    copies.emplace_back(fcntl(command.descriptors[slot], F_DUPFD_CLOEXEC, count));
    if (!copies.back().valid()) return SystemError("duplicate a file descriptor");
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), slot);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, count);

  std::vector<char*> environment;
  if (command.environment) environment = CStrings(*command.environment);
  if (command.environment && !command.stays_here) {
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
  }

  pid_t pid = 0;
  errno = posix_spawn(&pid, command.arguments[0].c_str(), &actions, &attributes,
                      CStrings(command.arguments).data(),
                      command.environment ? environment.data() : environ);
  if (errno != 0) {
    return absl::UnavailableError(SystemError("start " + command.arguments[0]).message());
  }
  return pid;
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
