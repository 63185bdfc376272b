#include "server/downloads.h"

#include <mutex>

#include "core/base/status.h"

namespace cubinet {

struct Downloads::Copy {
  std::once_flag is_read;
  absl::StatusOr<MemoryBudget::Lease> lease;
  std::string content;
};

std::shared_ptr<Downloads::Copy> Downloads::CopyFor(const Digest& digest) {
  const MutexLock lock(mutex_);
  std::erase_if(copies_, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Copy> copy = copies_[digest].lock();
  if (copy == nullptr) {
    copy = std::make_shared<Copy>();
    copies_[digest] = copy;
  }
  return copy;
}

absl::StatusOr<std::shared_ptr<const std::string>> Downloads::Open(
    const Digest& digest, const std::function<absl::StatusOr<std::string>()>& read) {
  const std::shared_ptr<Copy> copy = CopyFor(digest);
  // No lock is held here, so a slow read holds up no other digest.
  std::call_once(copy->is_read, [&] {
    absl::StatusOr<std::string> content = read();
    copy->lease = content.ok() ? transfers_.Lease(content->size()) : content.status();
    if (copy->lease.ok()) copy->content = *std::move(content);
  });
  CUBINET_RETURN_IF_ERROR(copy->lease.status());
  // The pointer owns the whole copy, so the lease lasts until the last download ends.
  return std::shared_ptr<const std::string>(copy, &copy->content);
}

}  // namespace cubinet
