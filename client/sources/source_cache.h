#pragma once

#include <map>
#include <memory>
#include <set>

#include "client/sources/source_tree.h"
#include "core/base/mutex.h"
#include "core/base/recent_values.h"

namespace cubinet {

// All of a task that decides which files it has.
std::string TreeKey(const Task& task);

bool HasDigest(const std::string& path, const Digest& digest);
absl::Status ChangedMeanwhile(const std::string& path);

// Reads and scans each file once, and collects each tree once, for as long as a bound on memory
// allows. It must not outlive one compile or one build. Thread-safe.
class SourceCache {
 public:
  // The file has no path yet. A failure is a rejection, as is content that differs from what an
  // earlier call read.
  absl::StatusOr<File> Read(const std::string& path);
  std::shared_ptr<const Includes> IncludesOf(const File& file);
  absl::StatusOr<std::shared_ptr<const SourceTree>> TreeOf(const Task& task);

  // A header was looked for there in vain.
  void NoteAbsent(const std::string& path);

  // For a build system: all that was read, and all that was absent.
  std::set<std::string> paths() const;
  std::set<std::string> absent_paths() const;
  // Reads them all again. If this passes, every compile has seen the files as they are now.
  absl::Status CheckUnchanged() const;

 private:
  mutable Mutex mutex_;
  // By path. Unlike the files, these are never forgotten.
  std::map<std::string, Digest> digests_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> absent_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, File> files_ ABSL_GUARDED_BY(mutex_);
  std::map<Digest, std::shared_ptr<const Includes>> scans_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // A manifest lists the variants of a source one after another.
  RecentValues<std::string, absl::StatusOr<std::shared_ptr<const SourceTree>>> trees_{32};
};

}  // namespace cubinet
