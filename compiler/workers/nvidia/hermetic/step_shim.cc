// Preloaded into the program of a step (see compiler/job/step.h). It passes the C library's calls
// about files, variables and the clock on to the server. Safety rests on the sandbox, not on this.
//
// It runs with the client's C library, which may be older than ours, and is called before any
// constructor, even from within malloc. So it uses only old C functions, and allocates nothing.

#include <fcntl.h>
#include <langinfo.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "compiler/workers/nvidia/hermetic/step_channel.h"

namespace cubinet {
namespace {

// GCC resolves each path at which it looks for a system header, and then opens it even if that
// failed. That open(), which these flags tell, needs no second question.
__attribute__((tls_model("initial-exec"))) thread_local std::array<char, PATH_MAX> last_unresolved;

int Open(const char* path, int flags) {
  const bool is_absent = std::strcmp(path, last_unresolved.data()) == 0;
  last_unresolved[0] = 0;
  if (is_absent && flags == (O_RDONLY | O_NOCTTY)) {
    errno = ENOENT;
    return -1;
  }
  if ((flags & O_ACCMODE) == O_RDONLY) return Ask(StepCall::kOpenToRead, path).file;
  const bool replaces = (flags & (O_TRUNC | O_EXCL)) != 0;
  return Ask(replaces ? StepCall::kOpenToReplace : StepCall::kOpenToUpdate, path).file;
}

int Stat(const char* path, void* into) {
  const StepAnswer answer = Ask(StepCall::kStat, path).answer;
  if (answer.error != 0) return -1;
  auto* info = static_cast<struct stat*>(into);
  std::memset(info, 0, sizeof *info);
  info->st_dev = 1;
  info->st_nlink = 1;
  info->st_ino = answer.inode;
  info->st_mode = answer.mode;
  info->st_size = answer.size;
  info->st_mtime = answer.mtime;
  return 0;
}

// As realpath() and getcwd() give a path: in `buffer`, or else in memory from malloc.
char* AskForPath(StepCall call, const char* name, char* buffer, size_t room) {
  std::array<char, kMaxStepText> text;
  const Reply reply = Ask(call, name, text.data(), text.size());
  if (reply.answer.error != 0) return nullptr;
  if (buffer == nullptr) return strdup(text.data());
  if (reply.text_size < room)
    return static_cast<char*>(std::memcpy(buffer, text.data(), reply.text_size + 1));
  errno = ERANGE;
  return nullptr;
}

char* OwnVariable(const char* name) {
  const size_t size = std::strlen(name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') return *entry + size + 1;
  }
  return nullptr;
}

// Each is asked for once, since some tools read a variable again and again.
char* ClientVariable(const char* name) {
  struct Known {
    const char* name;
    char* value;
  };
  static std::array<Known, 1024> known;
  static size_t count = 0;
  static std::array<char, 8 * kMaxStepText> texts;
  static size_t used = 0;
  static std::atomic_flag busy;
  const Turn turn(busy);
  for (size_t i = 0; i < count; ++i) {
    if (std::strcmp(known[i].name, name) == 0) return known[i].value;
  }
  const size_t name_size = std::strlen(name) + 1;
  if (count == known.size() || used + name_size + kMaxStepText > texts.size()) _exit(kExitFault);
  char* copy = static_cast<char*>(std::memcpy(&texts[used], name, name_size));
  const int error_before = errno;
  const Reply reply = Ask(StepCall::kVariable, name, copy + name_size, kMaxStepText);
  errno = error_before;
  used += name_size + reply.text_size + 1;
  known[count] = {copy, reply.answer.error == 0 ? copy + name_size : nullptr};
  ++count;
  return known[count - 1].value;
}

int64_t ClientNumber(const char* name) {
  int64_t number = 0;
  for (const char* digit = ClientVariable(name); digit != nullptr && *digit != 0; ++digit)
    number = 10 * number + (*digit - '0');
  return number;
}

// The loader was given the program as an open file, whose number would stand in messages and in
// `ps`.
__attribute__((constructor)) void NameProgram(int /*count*/, char** arguments) {
  arguments[0] = OwnVariable(kStepNameVariable);
  prctl(PR_SET_NAME, arguments[0]);
  program_invocation_name = arguments[0];
  program_invocation_short_name = arguments[0];
}

}  // namespace
}  // namespace cubinet

using cubinet::Ask;
using cubinet::StepCall;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) { return cubinet::Open(path, flags); }
int open64(const char* path, int flags, ...) { return cubinet::Open(path, flags); }
int __open_2(const char* path, int flags) { return cubinet::Open(path, flags); }
int __open64_2(const char* path, int flags) { return cubinet::Open(path, flags); }

FILE* fopen(const char* path, const char* mode) {
  int flags = mode[0] == 'r' && std::strchr(mode, '+') == nullptr ? O_RDONLY : O_RDWR;
  if (mode[0] == 'w') flags |= O_TRUNC;
  const int fd = cubinet::Open(path, flags);
  if (fd < 0) return nullptr;
  // The sandbox does not let fdopen() turn appending on.
  if (mode[0] == 'a') lseek(fd, 0, SEEK_END);
  return fdopen(fd, mode[0] == 'a' ? "r+" : mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

// The forms with an x are those of glibc before 2.33.
int stat(const char* path, struct stat* info) noexcept { return cubinet::Stat(path, info); }
int lstat(const char* path, struct stat* info) noexcept { return cubinet::Stat(path, info); }
int stat64(const char* path, struct stat64* info) noexcept { return cubinet::Stat(path, info); }
int lstat64(const char* path, struct stat64* info) noexcept { return cubinet::Stat(path, info); }
int __xstat(int /*version*/, const char* path, struct stat* info) noexcept {
  return cubinet::Stat(path, info);
}
int __lxstat(int /*version*/, const char* path, struct stat* info) noexcept {
  return cubinet::Stat(path, info);
}
int __xstat64(int /*version*/, const char* path, struct stat64* info) noexcept {
  return cubinet::Stat(path, info);
}
int __lxstat64(int /*version*/, const char* path, struct stat64* info) noexcept {
  return cubinet::Stat(path, info);
}

int access(const char* path, int /*mode*/) noexcept {
  return Ask(StepCall::kStat, path).answer.error == 0 ? 0 : -1;
}

int unlink(const char* path) noexcept {
  return Ask(StepCall::kRemove, path).answer.error == 0 ? 0 : -1;
}

int remove(const char* path) noexcept { return unlink(path); }

char* realpath(const char* path, char* buffer) noexcept {
  char* resolved = cubinet::AskForPath(StepCall::kRealPath, path, buffer, PATH_MAX);
  if (resolved == nullptr && std::strlen(path) < PATH_MAX)
    std::memcpy(cubinet::last_unresolved.data(), path, std::strlen(path) + 1);
  return resolved;
}

char* __realpath_chk(const char* path, char* buffer, size_t /*size*/) {
  return realpath(path, buffer);
}

char* canonicalize_file_name(const char* path) noexcept { return realpath(path, nullptr); }

char* getcwd(char* buffer, size_t size) noexcept {
  return cubinet::AskForPath(StepCall::kWorkingDirectory, "", buffer, size);
}

char* getenv(const char* name) noexcept {
  char* own = cubinet::OwnVariable(name);
  return own != nullptr ? own : cubinet::ClientVariable(name);
}

// plan/terms.h describes the next three variables.
pid_t getpid() noexcept { return static_cast<pid_t>(cubinet::ClientNumber("CUBINET_SEED")); }

char* nl_langinfo(nl_item item) noexcept {
  char* codeset = item == CODESET ? cubinet::ClientVariable("CUBINET_CODESET") : nullptr;
  return codeset != nullptr ? codeset : nl_langinfo_l(item, newlocale(LC_ALL_MASK, "C", nullptr));
}

// All tools read the clock, and few use what they read. GCC passes it to localtime() exactly when
// it expands __DATE__ or __TIME__, as it does a file's time for __TIMESTAMP__.
time_t time(time_t* result) noexcept {
  if (result != nullptr) *result = 0;
  return 0;
}

tm* localtime(const time_t* when) noexcept {
  const time_t now = cubinet::ClientNumber("CUBINET_CLOCK");
  return gmtime(*when == 0 ? &now : when);
}

void* dlopen(const char* /*path*/, int /*flags*/) {
  Ask(StepCall::kUnsupported, "dlopen");
  return nullptr;
}

intptr_t iconv_open(const char* /*to*/, const char* /*from*/) {
  Ask(StepCall::kUnsupported, "iconv_open");
  return -1;
}

void* opendir(const char* path) {
  // ptxas lists this one only to remove its temporaries.
  errno = EACCES;
  if (std::strcmp(path, "/tmp") != 0) Ask(StepCall::kUnsupported, "opendir");
  return nullptr;
}

FILE* popen(const char* /*command*/, const char* /*mode*/) {
  Ask(StepCall::kUnsupported, "popen");
  return nullptr;
}

int mkstemps(char* /*name*/, int /*suffix_size*/) {
  Ask(StepCall::kUnsupported, "mkstemps");
  return -1;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
