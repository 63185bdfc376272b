// Preloaded into tileiras, which writes temporary files and runs ptxas on them. A job may do
// neither. So the files are kept in memory, and the process becomes ptxas: all that tileiras would
// do afterwards is copy ptxas's output. Safety rests on the sandbox, not on this.

#include "compiler/workers/nvidia/hermetic/tile_shim.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace cubinet {
namespace {

constexpr std::string_view kTemporaryFolder = "/tmp/";

std::mutex temporaries_mutex;
// Descriptors that stay open for ptxas, by the paths that tileiras has chosen.
std::map<std::string, int> temporaries;

bool IsPtxas(std::string_view path) { return path.ends_with("/bin/ptxas"); }

int OpenTemporary(const std::string& path) {
  const std::scoped_lock lock(temporaries_mutex);
  if (!temporaries.contains(path)) temporaries[path] = memfd_create("temporary", 0);
  return dup(temporaries[path]);
}

std::string WithRealPath(std::string argument) {
  const size_t start = argument.find(kTemporaryFolder);
  if (start == std::string::npos) return argument;
  const int file = OpenTemporary(argument.substr(start));
  return argument.substr(0, start) + "/proc/self/fd/" + std::to_string(file);
}

int BecomePtxas(char* const* given) {
  std::vector<std::string> arguments;
  for (; *given != nullptr; ++given) {
    const bool is_output = !arguments.empty() && arguments.back() == "-o";
    arguments.push_back(is_output ? std::getenv(kTileOutputVariable) : WithRealPath(*given));
  }
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execv(std::getenv(kTilePtxasVariable), pointers.data());
  return errno;
}

}  // namespace
}  // namespace cubinet

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  if (std::string_view(path).starts_with(cubinet::kTemporaryFolder))
    return cubinet::OpenTemporary(path);
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, 0));
}

int access(const char* path, int /*mode*/) noexcept {
  errno = ENOENT;
  return cubinet::IsPtxas(path) ? 0 : -1;
}

int stat(const char* path, struct stat* info) noexcept {
  *info = {};
  info->st_mode = S_IFREG | 0555;
  return access(path, F_OK);
}

int __xstat(int /*version*/, const char* path, struct stat* info) noexcept {
  return stat(path, info);
}

void* dlopen(const char* path, int flags) noexcept {
  const bool is_nvvm =
      path != nullptr && std::string_view(path).find("libnvvm.so") != std::string_view::npos;
  const auto libc_dlopen = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return libc_dlopen(is_nvvm ? std::getenv(cubinet::kTileNvvmVariable) : path, flags);
}

int posix_spawn(pid_t* /*child*/, const char* path, const posix_spawn_file_actions_t* /*actions*/,
                const posix_spawnattr_t* /*attributes*/, char* const arguments[],
                char* const /*environment*/[]) {
  return cubinet::IsPtxas(path) ? cubinet::BecomePtxas(arguments) : ENOENT;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
