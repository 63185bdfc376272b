#include "client/disk_cache/download_turn.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "client/bundle/code_cache.h"
#include "client/disk_cache/client_cache.h"
#include "core/base/files.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kHeartbeat{250};
// A holder that is stopped keeps its lock. So a holder touches the file as it works, and others go
// on without the lock once that has ceased for this long.
constexpr std::chrono::seconds kMaxSilence{5};
constexpr std::chrono::milliseconds kPoll{5};

}  // namespace

DownloadTurn::DownloadTurn(const std::string& cache_dir, const Digest& what)
    : path_(ClientCachePath(cache_dir, "locks", what)) {
  using Clock = std::chrono::steady_clock;
  if (!ClientCache(cache_dir).Create().ok() || !CreateDirectories(ParentOf(path_)).ok()) return;
  std::string last_stamp;
  for (auto last_beat = Clock::now(); Clock::now() - last_beat < kMaxSilence;) {
    Fd file(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!file.valid()) return;
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      // The last holder may have removed this file after we opened it.
      if (struct stat info{}; fstat(file.get(), &info) == 0 && info.st_nlink == 0) continue;
      lock_ = std::move(file);
      heartbeat_.emplace(kHeartbeat, [this] { futimens(lock_.get(), nullptr); });
      return;
    }
    if (errno != EWOULDBLOCK && errno != EINTR) return;
    const std::string stamp = FileStamp(path_);
    if (stamp != last_stamp) last_beat = Clock::now();
    last_stamp = stamp;
    std::this_thread::sleep_for(kPoll);
  }
}

DownloadTurn::~DownloadTurn() {
  if (lock_.valid()) unlink(path_.c_str());
}

}  // namespace cubinet
