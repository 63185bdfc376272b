#include "client/sources/file_stamps.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "client/sources/source_cache.h"
#include "core/base/files.h"

namespace cubinet {
namespace {

// Whether every later write to the file will change its stamp. A write through a mapping does so
// only if it finds its page clean, so the pages are written out. That is of no use with tmpfs,
// whose pages never become clean, nor with NFS, SMB and FUSE, which answer stat() from a cache.
bool MakeWritesShow(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct statfs info{};
  if (fstatfs(file.get(), &info) != 0) return false;
  switch (info.f_type) {
    case BTRFS_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
      return sync_file_range(file.get(), 0, 0,
                             SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                                 SYNC_FILE_RANGE_WAIT_AFTER) == 0;
    case OVERLAYFS_SUPER_MAGIC:
      // Only this reaches the file below.
      return fdatasync(file.get()) == 0;
    default:
      return false;
  }
}

}  // namespace

std::string Stamper::Of(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  if (path.compare(0, name, folder_) != 0) {
    folder_ = path.substr(0, name);
    open_ = Fd(open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  return open_.valid() ? FileStampAt(open_.get(), &path[name]) : FileStamp(path);
}

// The stamp is taken before the content is read again, so that no edit can slip in between.
std::string TrustedStamp(const std::string& path, const Digest& digest) {
  const std::string stamp = SettledStamp(path);
  return !stamp.empty() && MakeWritesShow(path) && HasDigest(path, digest) ? stamp : "";
}

}  // namespace cubinet
