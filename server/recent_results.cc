#include "server/recent_results.h"

namespace cubinet {
namespace {

constexpr size_t kLargestKept = size_t{1} << 20;
constexpr size_t kMaxBytes = size_t{16} << 20;
constexpr size_t kBytesOfMetadata = 2048;
constexpr std::chrono::seconds kLifetime{1};

}  // namespace

std::optional<Result> RecentResults::Find(const Digest& key) {
  std::shared_ptr<const Result> found;
  {
    const MutexLock lock(mutex_);
    if (const auto now = std::chrono::steady_clock::now(); now > expiry_) {
      kept_.clear();
      bytes_ = 0;
      expiry_ = now + kLifetime;
    }
    if (const auto kept = kept_.find(key); kept != kept_.end()) found = kept->second;
  }
  return found ? std::optional(*found) : std::nullopt;
}

void RecentResults::Add(const Digest& key, const Result& result) {
  const Artifact& artifact = *result.artifact;
  const size_t entries = 1 + artifact.kernels.size() + artifact.warnings.size();
  const size_t bytes = artifact.content.size() + entries * kBytesOfMetadata;
  const MutexLock lock(mutex_);
  if (bytes > kLargestKept || bytes_ + bytes > kMaxBytes) return;
  if (kept_.emplace(key, std::make_shared<const Result>(result)).second) bytes_ += bytes;
}

}  // namespace cubinet
