// The worker exports these C library functions, so NVIDIA's libraries call them in place of
// glibc's. That gives the compiler one clock, process id, working directory and set of files
// everywhere, which no sandbox that works without privileges could. Safety does not rest on it: a
// call that goes around these meets the sandbox.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "compiler/workers/nvidia/hermetic/virtual_files.h"

using cubinet::VirtualFiles;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

time_t time(time_t* result) noexcept {
  if (result != nullptr) *result = 0;
  return 0;
}

pid_t getpid() noexcept {
  return VirtualFiles::Current() != nullptr ? 1 : static_cast<pid_t>(syscall(SYS_getpid));
}

char* getcwd(char* buffer, size_t size) noexcept {
  if (buffer == nullptr) return strdup(cubinet::kWorkingDirectory);
  if (size <= strlen(cubinet::kWorkingDirectory)) {
    errno = ERANGE;
    return nullptr;
  }
  return strncpy(buffer, cubinet::kWorkingDirectory, size);
}

FILE* fopen(const char* path, const char* mode) {
  if (VirtualFiles* files = VirtualFiles::Current()) return files->Open(path, mode);
  return reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"))(path, mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

// The compiler maps a temporary file as its heap while it works with a precompiled header.
int mkstemp(char* /*name*/) { return memfd_create("scratch", 0); }

int stat(const char* path, struct stat* info) noexcept {
  if (VirtualFiles* files = VirtualFiles::Current()) return files->Stat(path, info);
  return fstatat(AT_FDCWD, path, info, 0);
}

// What stat() is called in a library that was built against glibc before 2.33.
int __xstat(int /*version*/, const char* path, struct stat* info) { return stat(path, info); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
