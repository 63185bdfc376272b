#include "compiler/workers/nvidia/hermetic/step_channel.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

namespace cubinet {
namespace {

// The files from which the program was loaded lie above the channel, and below this.
constexpr int kEndOfToolFiles = 256;

void Send(StepCall call, const char* name) {
  std::array question = {iovec{&call, 1}, iovec{const_cast<char*>(name), strnlen(name, PATH_MAX)}};
  if (writev(kStepChannel, question.data(), question.size()) < 0) _exit(kExitFault);
}

// Gives the packet's size.
template <size_t kParts, size_t kFiles>
size_t Receive(std::array<iovec, kParts> parts, std::array<int, kFiles>& files) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof files)> control{};
  msghdr message{.msg_iov = parts.data(),
                 .msg_iovlen = parts.size(),
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = recvmsg(kStepChannel, &message, 0);
  // A file that the compiler should have got must not pass for an absent one.
  if (size <= 0 || message.msg_flags != 0) _exit(kExitFault);
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message))
    std::memcpy(files.data(), CMSG_DATA(header), sizeof files);
  return size;
}

bool CanPause() {
  for (int fd = STDERR_FILENO + 1; fd < kStepChannel; ++fd) {
    if (syscall(SYS_fcntl, fd, F_GETFD) >= 0 && !IsOpenedAnewAfterFork(fd)) return false;
  }
  return prctl(PR_SET_DUMPABLE, 0) == 0;
}

// Returns only in a fork, which is as this process was. It shares no file that it can write with
// this process or with another fork.
void Pause() {
  for (int fd = kStepChannel + 1; fd < kEndOfToolFiles; ++fd) close(fd);
  Send(StepCall::kPaused, "");
  constexpr std::array kPlaces = {kStepChannel, STDOUT_FILENO, STDERR_FILENO};
  bool is_fork = false;
  while (!is_fork) {
    char order = 0;
    std::array<int, kPlaces.size()> files{};
    Receive(std::array{iovec{&order, 1}}, files);
    // fork() would run the program's own handlers, and cannot give these flags.
    is_fork = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) == 0;
    for (size_t i = 0; i < files.size(); ++i) {
      if (is_fork && dup2(files[i], kPlaces[i]) < 0) _exit(kExitFault);
      close(files[i]);
    }
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Linux tells the server which process this came from.
  Send(StepCall::kPaused, "");
}

}  // namespace

bool IsOpenedAnewAfterFork(int fd) {
  struct stat info{};
  return syscall(SYS_fstat, fd, &info) == 0 && (info.st_mode & kOpenedAnewAfterFork) != 0;
}

Reply Ask(StepCall call, const char* name, char* text, size_t room) {
  static std::atomic_flag busy;
  const Turn turn(busy);
  const int error_before = errno;
  Reply reply;
  while (true) {
    Send(call, name);
    std::array files = {-1};
    const size_t size = Receive(std::array{iovec{&reply.answer, sizeof reply.answer},
                                           iovec{text, room == 0 ? 0 : room - 1}},
                                files);
    if (size < sizeof reply.answer) _exit(kExitFault);
    reply.file = files[0];
    reply.text_size = size - sizeof reply.answer;
    if (reply.answer.order != StepOrder::kPause) break;
    if (CanPause()) Pause();
  }
  if (room != 0) text[reply.text_size] = 0;
  errno = reply.answer.error != 0 ? reply.answer.error : error_before;
  return reply;
}

}  // namespace cubinet
