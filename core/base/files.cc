#include "core/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <memory>

#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

std::string StampOf(const struct stat& info) {
  return absl::StrCat(info.st_ino, "-", info.st_size, "-", info.st_ctim.tv_sec, ".",
                      info.st_ctim.tv_nsec);
}

struct TreeWalk {
  size_t budget;
  std::vector<std::pair<dev_t, ino_t>> ancestors;
  std::vector<std::string> files;

  bool Visit(const std::string& path, const std::string& relative) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return true;
    if (S_ISREG(info.st_mode)) files.push_back(relative);
    const std::pair identity(info.st_dev, info.st_ino);
    if (!S_ISDIR(info.st_mode) || std::ranges::count(ancestors, identity) > 0) return true;
    ancestors.push_back(identity);
    for (const std::string& name : ListDirectory(path)) {
      if (name[0] == '.') continue;
      if (budget == 0) return false;
      --budget;
      if (!Visit(JoinPath(path, name), JoinPath(relative, name))) return false;
    }
    ancestors.pop_back();
    return true;
  }
};

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return SystemError(absl::StrCat("read '", path, "'"));
  absl::StatusOr<std::string> bytes = ReadAll(file.get(), limit);
  if (!bytes.ok()) return WithContext(bytes.status(), path);
  return bytes;
}

absl::StatusOr<std::string> ReadUserText(const std::string& path, uint64_t limit) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, limit);
  return bytes.ok() ? CleanText(path, *bytes) : Rejected(bytes.status().message());
}

absl::Status CreateDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error || IsDirectory(path)) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("cannot create '", path, "': ", error.message()));
}

void RemoveTree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

bool IsFile(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode);
}

bool IsDirectory(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

uint64_t DiskUsage(const std::string& folder) {
  uint64_t bytes = 0;
  for (const std::string& name : ListDirectory(folder)) {
    const std::string path = JoinPath(folder, name);
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0) continue;
    bytes += S_ISDIR(info.st_mode) ? DiskUsage(path)
                                   : std::max<uint64_t>(info.st_blocks * 512, info.st_size);
  }
  return bytes;
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory.get())) {
    std::string name = entry->d_name;
    if (name != "." && name != "..") names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::vector<std::string>> ListTree(const std::string& root, size_t max_entries) {
  TreeWalk walk{.budget = max_entries};
  if (!walk.Visit(root, "")) return std::nullopt;
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

absl::StatusOr<std::string> RealPath(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), free);
  if (resolved == nullptr) return SystemError(absl::StrCat("find '", path, "'"));
  return std::string(resolved.get());
}

absl::StatusOr<Fd> LockFile(const std::string& path, bool wait) {
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file.valid()) return SystemError(absl::StrCat("open '", path, "'"));
  while (flock(file.get(), wait ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return absl::AlreadyExistsError("another process holds " + path);
    if (errno != EINTR) return SystemError(absl::StrCat("lock '", path, "'"));
  }
  return file;
}

std::string FileStamp(const std::string& path) { return FileStampAt(AT_FDCWD, path.c_str()); }

std::string FileStampAt(int folder, const char* name) {
  struct stat info{};
  return fstatat(folder, name, &info, 0) == 0 ? StampOf(info) : "";
}

std::string SettledStamp(const std::string& path) {
  constexpr time_t kLeastAgeSeconds = 3;
  struct stat info{};
  const bool settled =
      stat(path.c_str(), &info) == 0 && info.st_ctime + kLeastAgeSeconds < std::time(nullptr);
  return settled ? StampOf(info) : "";
}

}  // namespace cubinet
