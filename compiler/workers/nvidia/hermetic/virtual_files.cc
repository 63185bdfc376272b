// Serves NVRTC's fopen() and stat() calls from the request, the embedded headers and the toolchain,
// so that no real path reaches its output. See virtual_files.h.

#include "compiler/workers/nvidia/hermetic/virtual_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "compiler/workers/nvidia/hermetic/nvrtc_headers.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

// The compiler tells files apart by inode, also across a precompiled header, which another job has
// made. So the number depends on the path alone, and not on the order in which files are read.
ino_t InodeOf(const std::string& path) {
  ino_t number = 0;
  std::memcpy(&number, Digest::Of(path).bytes().data(), sizeof number);
  return number;
}

}  // namespace

VirtualFiles::VirtualFiles(const Toolchain& toolchain, const Job& job, int precompiled)
    : toolchain_(toolchain),
      precompiled_(precompiled),
      precompiled_exists_(job.precompiled != nullptr),
      source_(Resolve(job.inputs[0].path)) {
  for (const File& file : job.headers) request_files_[file.path] = &file;
  request_files_[job.inputs[0].path] = job.inputs.data();
}

absl::StatusOr<std::string> VirtualFiles::Load(const std::string& path) {
  if (const auto name = PathBelow(kWorkingDirectory, path)) {
    const auto file = request_files_.find(*name);
    if (file != request_files_.end()) {
      if (path != source_) read_.insert(*name);
      return CleanText(*name, *file->second->content);
    }
    absent_.insert(*name);
  } else if (const auto name = PathBelow(kSubstituteDirectory, path)) {
    if (auto text = SubstituteHeader(*name)) return *std::move(text);
  } else if (const auto name = PathBelow(kOwnDirectory, path)) {
    if (auto own = OwnHeaders().extract(*name)) return std::move(own.mapped());
  } else if (const auto name = PathBelow(kToolchainDirectory, path)) {
    if (absl::StartsWith(*name, kHeaderFolder) && toolchain_.files().contains(*name)) {
      return toolchain_.Read(*name);
    }
  }
  return absl::NotFoundError("");
}

const VirtualFiles::Entry* VirtualFiles::Find(const char* asked) {
  if (const std::optional<std::string> outside = Escape(asked)) {
    absent_.insert(*outside);
    errno = ENOENT;
    return nullptr;
  }
  const std::string path = Resolve(asked);
  if (const auto found = loaded_.find(path); found != loaded_.end()) return &found->second;
  absl::StatusOr<std::string> text = Load(path);
  if (text.ok()) {
    Entry& entry = loaded_[path];
    entry = {*std::move(text), InodeOf(path)};
    return &entry;
  }
  if (!absl::IsNotFound(text.status())) status_.Update(text.status());
  errno = ENOENT;
  return nullptr;
}

FILE* VirtualFiles::Open(const char* path, const char* mode) {
  const std::string resolved = Resolve(path);
  if (resolved == kPrecompiledPath) {
    precompiled_exists_ = true;
    // The file is opened anew, since jobs that share the descriptor would share its position.
    const int fd = open(PathOfFd(precompiled_).c_str(), mode[0] == 'r' ? O_RDONLY : O_RDWR);
    return fd < 0 ? nullptr : fdopen(fd, mode);
  }
  // Older releases make their temporary file this way, and not with mkstemp().
  if (mode[0] == 'w' && PathBelow("/tmp", resolved))
    return fdopen(memfd_create("scratch", 0), mode);
  errno = ENOENT;
  if (mode[0] != 'r') return nullptr;
  const Entry* entry = Find(path);
  if (entry == nullptr) return nullptr;
  if (resolved == source_) reopened_source_ = true;
  FILE* stream = fmemopen(const_cast<char*>(entry->text.data()), entry->text.size(), "r");
  if (stream == nullptr) status_.Update(SystemError("open " + resolved));
  return stream;
}

int VirtualFiles::Stat(const char* path, struct stat* info) {
  const std::string resolved = Resolve(path);
  if (resolved == kPrecompiledPath) {
    // Until it is written it must not exist, or the compiler would try to delete it.
    if (precompiled_exists_) return fstat(precompiled_, info);
    errno = ENOENT;
    return -1;
  }
  // All times stay zero, so that nothing can depend on when a file was written.
  *info = {.st_dev = 1, .st_nlink = 1};
  if (resolved == kWorkingDirectory) {
    info->st_ino = 1;
    info->st_mode = S_IFDIR | 0555;
    return 0;
  }
  const Entry* entry = Find(path);
  if (entry == nullptr) return -1;
  info->st_ino = entry->inode;
  info->st_mode = S_IFREG | 0444;
  info->st_size = static_cast<off_t>(entry->text.size());
  return 0;
}

}  // namespace cubinet
