#include "server/plans/sealed_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<std::string> LoadInput(Cache& cache, const Digest& digest) {
  if (std::optional<std::string> content = cache.GetContent(digest)) return *std::move(content);
  return absl::NotFoundError("the server has lost the input " + digest.Hex());
}

absl::StatusOr<Fd> LoadAsFile(Cache& cache, const Digest& digest, int64_t mtime) {
  CUBINET_ASSIGN_OR_RETURN(const std::string content, LoadInput(cache, digest));
  CUBINET_ASSIGN_OR_RETURN(Fd file, CreateMemoryFile(content));
  const std::array<timespec, 2> times = {{{.tv_sec = mtime}, {.tv_sec = mtime}}};
  if (futimens(file.get(), times.data()) != 0) return SystemError("set a file's time");
  return file;
}

std::shared_ptr<const Fd> SealedFiles::Find(const Digest& digest) {
  while (loading_.contains(digest)) loaded_.Wait(mutex_);
  const auto place = places_.find(digest);
  if (place == places_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, place->second);
  return place->second->file;
}

absl::StatusOr<std::shared_ptr<const Fd>> SealedFiles::Open(const Digest& digest) {
  {
    const MutexLock lock(mutex_);
    if (auto file = Find(digest)) return file;
    loading_.insert(digest);
  }
  const absl::Cleanup end_loading = [&] {
    const MutexLock lock(mutex_);
    loading_.erase(digest);
    loaded_.SignalAll();
  };
  CUBINET_ASSIGN_OR_RETURN(Fd opened, LoadAsFile(cache_, digest));
  if (fcntl(opened.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return SystemError("seal a file");
  const auto size = static_cast<uint64_t>(lseek(opened.get(), 0, SEEK_END));
  auto file = std::make_shared<const Fd>(std::move(opened));

  const MutexLock lock(mutex_);
  kept_.push_front({digest, size, file});
  places_[digest] = kept_.begin();
  bytes_ += size;
  while (bytes_ > max_bytes_ || std::ssize(kept_) > sysconf(_SC_OPEN_MAX) / 8) {
    bytes_ -= kept_.back().size;
    places_.erase(kept_.back().digest);
    kept_.pop_back();
  }
  return file;
}

}  // namespace cubinet
