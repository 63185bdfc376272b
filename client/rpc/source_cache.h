#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "base/recent_values.h"
#include "client/rpc/source_tree.h"

namespace cubinet {

// All of a task that decides which files it has.
std::string TreeKey(const Task& task);

// Reads and scans each file once, and collects each tree once, for as long as a bound on memory
// allows. It never looks for changes, so it must not outlive one compile or one build. Thread-safe.
class SourceCache {
 public:
  // It has no path yet. A failure is a rejection.
  absl::StatusOr<File> Read(const std::string& path);
  std::shared_ptr<const Includes> IncludesOf(const File& file);
  absl::StatusOr<std::shared_ptr<const SourceTree>> TreeOf(const Task& task);

  // All that was read, for a build system.
  std::set<std::string> paths() const;
  // The SettledStamp that a file had when it was read; empty if none.
  std::string StampWhenRead(const std::string& path, const Digest& digest) const;

 private:
  mutable std::mutex mutex_;
  // By path: what was read last, and the stamp from just before.
  std::map<std::string, std::pair<Digest, std::string>> stamps_;
  std::map<std::string, File> files_;
  std::map<Digest, std::shared_ptr<const Includes>> scans_;
  uint64_t bytes_ = 0;
  // A manifest lists the variants of a source one after another.
  RecentValues<std::string, absl::StatusOr<std::shared_ptr<const SourceTree>>> trees_{32};
};

}  // namespace cubinet
