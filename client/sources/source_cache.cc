#include "client/sources/source_cache.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{128} << 20;

}  // namespace

std::string TreeKey(const Task& task) {
  const absl::string_view end("", 1);
  std::string key = absl::StrCat(absl::StrJoin(task.sources, end), end, end,
                                 absl::StrJoin(task.include_dirs, end), end, end,
                                 FormatName(task.format), task.link);
  for (const std::string& macro : task.options.defines) {
    // Only these could name a header.
    if (macro.find_first_of("\"<") != std::string::npos) absl::StrAppend(&key, end, macro);
  }
  return key;
}

absl::StatusOr<File> SourceCache::Read(const std::string& path) {
  {
    const MutexLock lock(mutex_);
    if (const auto known = files_.find(path); known != files_.end()) return known->second;
  }
  absl::StatusOr<std::string> content = ReadFile(path, kMaxInputBytes);
  if (!content.ok()) return Rejected(content.status().message());
  File file = File::FromContent("", *std::move(content));
  const MutexLock lock(mutex_);
  // A file can be read twice, and one build must not mix two versions of it.
  digests_.emplace(path, file.digest);
  if (digests_[path] != file.digest) return ChangedMeanwhile(path);
  bytes_ += file.content->size();
  if (bytes_ > kMaxBytes) {
    files_.clear();
    scans_.clear();
    bytes_ = file.content->size();
  }
  const auto kept = files_.emplace(path, std::move(file)).first;
  return kept->second;
}

std::shared_ptr<const Includes> SourceCache::IncludesOf(const File& file) {
  {
    const MutexLock lock(mutex_);
    if (const auto known = scans_.find(file.digest); known != scans_.end()) return known->second;
  }
  // A file that is no text is refused only if the compiler really reads it.
  auto scan =
      std::make_shared<const Includes>(ScanIncludes(CleanText("", *file.content).value_or("")));
  const MutexLock lock(mutex_);
  scans_[file.digest] = scan;
  return scan;
}

absl::StatusOr<std::shared_ptr<const SourceTree>> SourceCache::TreeOf(const Task& task) {
  return trees_.Get(TreeKey(task), [&]() -> absl::StatusOr<std::shared_ptr<const SourceTree>> {
    CUBINET_ASSIGN_OR_RETURN(SourceTree tree, SourceTree::Collect(task, *this));
    return std::make_shared<const SourceTree>(std::move(tree));
  });
}

void SourceCache::NoteAbsent(const std::string& path) {
  const MutexLock lock(mutex_);
  absent_.insert(path);
}

std::set<std::string> SourceCache::paths() const {
  const MutexLock lock(mutex_);
  std::set<std::string> paths;
  for (const auto& [path, digest] : digests_) paths.insert(path);
  return paths;
}

std::set<std::string> SourceCache::absent_paths() const {
  const MutexLock lock(mutex_);
  return absent_;
}

absl::Status SourceCache::CheckUnchanged() const {
  const MutexLock lock(mutex_);
  for (const auto& [path, digest] : digests_) {
    // A pipe cannot be read a second time.
    const bool is_pipe = !IsFile(path) && !FileStamp(path).empty();
    if (!is_pipe && !HasDigest(path, digest)) return ChangedMeanwhile(path);
  }
  const auto appeared = std::ranges::find_if(absent_, IsFile);
  return appeared == absent_.end() ? absl::OkStatus() : ChangedMeanwhile(*appeared);
}

absl::Status ChangedMeanwhile(const std::string& path) {
  return Rejected(path, " changed while the build ran; run it again");
}

bool HasDigest(const std::string& path, const Digest& digest) {
  const absl::StatusOr<std::string> content = ReadFile(path, kMaxInputBytes);
  return content.ok() && Digest::Of(*content) == digest;
}

}  // namespace cubinet
