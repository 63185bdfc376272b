#include "client/libnvrtc/agent_pool.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "core/base/field_socket.h"

namespace cubinet {
namespace {

struct Connection {
  // The program may have closed the descriptor, as a daemon does, and opened a file in its place.
  ino_t inode = 0;
  bool is_busy = true;
};

ino_t InodeOf(int descriptor) {
  struct stat info{};
  return fstat(descriptor, &info) == 0 && S_ISSOCK(info.st_mode) ? info.st_ino : 0;
}

// The socket, or -1.
int StartAgent(const std::string& program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return -1;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  std::string path = program;
  std::string argument = "--agent";
  const std::array<char*, 3> arguments = {path.data(), argument.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, path.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    return -1;
  }
  // It ends at once, and its child goes on.
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return ends[0];
}

class Pool {
 public:
  // It is never destroyed, since other threads may still compile while the program ends.
  static Pool& Get() {
    static Pool& pool = *new Pool();
    return pool;
  }

  int Take(const std::string& program) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(connections_, [](const auto& each) {
      return !each.second.is_busy && InodeOf(each.first) != each.second.inode;
    });
    for (auto& [socket, connection] : connections_) {
      if (!std::exchange(connection.is_busy, true)) return socket;
    }
    const int socket = StartAgent(program);
    if (socket >= 0) connections_[socket] = {InodeOf(socket)};
    return socket;
  }

  void GiveBack(int socket, bool works) {
    const std::scoped_lock lock(mutex_);
    connections_[socket].is_busy = false;
    if (works) return;
    connections_.erase(socket);
    close(socket);
  }

 private:
  Pool() {
    pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                   [] { Get().LeaveToParent(); });
  }

  void LeaveToParent() {
    for (const auto& [socket, connection] : connections_) {
      if (InodeOf(socket) == connection.inode) close(socket);
    }
    connections_.clear();
    mutex_.unlock();
  }

  std::mutex mutex_;
  // By socket.
  std::map<int, Connection> connections_;
};

// At load, so that no fork finds it half made.
const Pool& pool_at_load = Pool::Get();

}  // namespace

std::optional<Fields> AskAgent(const std::string& program, const Fields& question) {
  // One that was idle may have been killed, so a second gets a try.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const int socket = Pool::Get().Take(program);
    if (socket < 0) break;
    std::optional<Fields> answer =
        SendFields(socket, question) ? ReceiveFields(socket) : std::nullopt;
    Pool::Get().GiveBack(socket, answer.has_value());
    if (answer) return answer;
  }
  return std::nullopt;
}

}  // namespace cubinet
