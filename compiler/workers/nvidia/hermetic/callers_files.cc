#include "compiler/workers/nvidia/hermetic/callers_files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "compiler/job/virtual_paths.h"

namespace cubinet {
namespace {

// The assembler within NVRTC names its temporaries so.
constexpr const char* kScratchStart = "/tmp/tmpxft_";

// No result may depend on these.
bool IsOfMachine(const std::string& path) {
  return std::ranges::any_of(std::array{"/dev/urandom", "/proc/", "/sys/", kScratchStart},
                             [&](const char* start) { return path.starts_with(start); });
}

}  // namespace

const char* CallersFiles::WorkingDirectory() const {
  return call_.folder.empty() ? kWorkingDirectory : call_.folder.c_str();
}

const File* CallersFiles::Find(const char* path) {
  std::string spelling = TidySpelling(path);
  // NVRTC made this path of a relative one, and the caller's working directory is another.
  if (call_.folder.empty()) spelling = PathBelow(kWorkingDirectory, spelling).value_or(spelling);

  const auto alias = call_.aliases.find(spelling);
  const std::string name = alias != call_.aliases.end() ? "/" + alias->second : spelling;
  if (name.starts_with('/')) {
    const auto header = std::ranges::lower_bound(job_.headers, name.substr(1), {}, &File::path);
    if (header != job_.headers.end() && header->path == name.substr(1)) {
      read_[spelling] = &*header;
      return &*header;
    }
  }
  if (!spelling.empty() && !IsOfMachine(spelling)) absent_.insert(spelling);
  errno = ENOENT;
  return nullptr;
}

FILE* CallersFiles::OpenScratch(const std::string& path, const char* mode) {
  if (mode[0] == 'w') scratch_[path] = CreateMemoryFile().value_or(Fd());
  errno = ENOENT;
  if (!scratch_.contains(path)) return nullptr;
  return fdopen(open(PathOfFd(scratch_[path].get()).c_str(), O_RDWR), mode);
}

FILE* CallersFiles::Open(const char* path, const char* mode) {
  if (std::string_view(path).starts_with(kScratchStart)) return OpenScratch(path, mode);
  if (mode[0] != 'r') {
    was_asked_to_write_ = true;
    errno = EACCES;
    return nullptr;
  }
  const File* file = Find(path);
  if (file == nullptr) return nullptr;
  return fmemopen(const_cast<char*>(file->content->data()), file->content->size(), "r");
}

int CallersFiles::Stat(const char* path, struct stat* info) {
  // All times stay zero, so that nothing can depend on when a file was written.
  *info = {.st_dev = 1, .st_ino = 1, .st_nlink = 1};
  if (TidySpelling(path).empty() || TidySpelling(path) == WorkingDirectory()) {
    info->st_mode = S_IFDIR | 0555;
    return 0;
  }
  const File* file = Find(path);
  if (file == nullptr) return -1;
  // `#pragma once` goes by this, so all spellings of a file have one.
  info->st_ino = 2 + (file - job_.headers.data());
  info->st_mode = S_IFREG | 0444;
  info->st_size = static_cast<off_t>(file->content->size());
  return 0;
}

}  // namespace cubinet
