#include "server/recent_inputs.h"

namespace cubinet {
namespace {

constexpr size_t kLargestKept = size_t{2} << 20;
constexpr size_t kMaxBytes = size_t{32} << 20;
constexpr size_t kMaxFiles = 20000;

}  // namespace

std::optional<std::string> RecentInputs::Get(const Digest& digest) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = kept_.find(digest); found != kept_.end()) return found->second;
  }
  std::optional<std::string> content = cache_.GetContent(digest);
  if (!content || content->size() > kLargestKept) return content;
  const MutexLock lock(mutex_);
  // What is still in use comes back with the next compile.
  if (bytes_ + content->size() > kMaxBytes || kept_.size() == kMaxFiles) {
    kept_.clear();
    bytes_ = 0;
  }
  if (kept_.emplace(digest, *content).second) bytes_ += content->size();
  return content;
}

}  // namespace cubinet
