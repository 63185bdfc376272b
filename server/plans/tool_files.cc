#include "server/plans/tool_files.h"

#include <fcntl.h>

#include <algorithm>

#include "core/base/status.h"

namespace cubinet {
namespace {

// One CUDA release with one GCC takes about 200 MiB.
constexpr uint64_t kMaxBytes = uint64_t{1} << 30;
constexpr size_t kMaxFiles = 200;

}  // namespace

std::shared_ptr<const Fd> ToolFiles::Find(const Digest& digest) {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(kept_, digest, &Kept::digest);
  if (found == kept_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found);
  return found->file;
}

absl::StatusOr<std::shared_ptr<const Fd>> ToolFiles::Open(const Digest& digest) {
  if (auto file = Find(digest)) return file;
  const MutexLock turn(loading_);
  if (auto file = Find(digest)) return file;
  const std::optional<std::string> content = cache_.GetContent(digest);
  if (!content) return absl::NotFoundError("the server has lost the tool " + digest.Hex());
  CUBINET_ASSIGN_OR_RETURN(Fd opened, CreateMemoryFile(*content));
  if (fcntl(opened.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return SystemError("seal a tool");
  auto file = std::make_shared<const Fd>(std::move(opened));

  const MutexLock lock(mutex_);
  kept_.push_front({digest, content->size(), file});
  bytes_ += content->size();
  while (bytes_ > kMaxBytes || kept_.size() > kMaxFiles) {
    bytes_ -= kept_.back().size;
    kept_.pop_back();
  }
  return file;
}

}  // namespace cubinet
