#include "server/downloads.h"

#include "core/base/status.h"

namespace cubinet {

struct Downloads::Copy {
  std::once_flag is_read;
  absl::StatusOr<MemoryBudget::Lease> lease;
  std::string content;
};

absl::StatusOr<std::shared_ptr<const std::string>> Downloads::Open(
    const Digest& digest, const std::function<absl::StatusOr<std::string>()>& read) {
  std::unique_lock lock(mutex_);
  std::erase_if(copies_, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Copy> copy = copies_[digest].lock();
  if (copy == nullptr) copies_[digest] = copy = std::make_shared<Copy>();
  lock.unlock();

  std::call_once(copy->is_read, [&] {
    absl::StatusOr<std::string> content = read();
    copy->lease = content.ok() ? transfers_.Lease(content->size()) : content.status();
    if (copy->lease.ok()) copy->content = *std::move(content);
  });
  CUBINET_RETURN_IF_ERROR(copy->lease.status());
  return std::shared_ptr<const std::string>(copy, &copy->content);
}

}  // namespace cubinet
