// Gives NVRTC the same clock, process id, working directory and files on every machine. Its output
// depends on all four: it expands __TIME__, writes its process id into private symbols, and puts
// the working directory and the headers' paths into line info. A cached result could otherwise
// differ from a fresh compile. The sandbox cannot do this, since Landlock can hide a path but not
// rename it.
//
// NVRTC is a library in this process. The worker exports the C library functions below (see
// CMakeLists.txt), so the dynamic linker binds NVRTC's calls to them in place of glibc's.
// file_shim.cc does the same for the tools that are programs.
//
// Safety does not rest on this file: a call that goes around it meets the sandbox.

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

#include "compiler/job/virtual_paths.h"
#include "compiler/workers/nvidia/hermetic/answered_files.h"

using cubinet::AnsweredFiles;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

// Neither -D nor SOURCE_DATE_EPOCH changes what NVRTC gives for __TIME__.
time_t time(time_t* result) noexcept {
  if (result != nullptr) *result = 0;
  return 0;
}

// The worker's own calls come here too. So this, fopen() and stat() give the true answer unless a
// compile is under way.
pid_t getpid() noexcept {
  return AnsweredFiles::Current() != nullptr ? 1 : static_cast<pid_t>(syscall(SYS_getpid));
}

char* getcwd(char* buffer, size_t size) noexcept {
  const AnsweredFiles* files = AnsweredFiles::Current();
  const char* folder = files != nullptr ? files->WorkingDirectory() : cubinet::kWorkingDirectory;
  if (buffer == nullptr) return strdup(folder);
  if (size <= strlen(folder)) {
    errno = ERANGE;
    return nullptr;
  }
  return strncpy(buffer, folder, size);
}

FILE* fopen(const char* path, const char* mode) {
  if (AnsweredFiles* files = AnsweredFiles::Current()) return files->Open(path, mode);
  const auto libc_fopen = reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"));
  return libc_fopen(path, mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

// The compiler maps a temporary file as its heap while it works with a precompiled header. The
// sandbox lets it create no file, so it gets one in memory.
int mkstemp(char* /*name*/) { return memfd_create("scratch", 0); }

int stat(const char* path, struct stat* info) noexcept {
  if (AnsweredFiles* files = AnsweredFiles::Current()) return files->Stat(path, info);
  return fstatat(AT_FDCWD, path, info, 0);
}

// What stat() is called in a library that was built against glibc before 2.33.
int __xstat(int /*version*/, const char* path, struct stat* info) noexcept {
  return stat(path, info);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
