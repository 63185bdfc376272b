#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/cpp_source.h"
#include "cubinet/client.h"

namespace cubinet {

class ClientCache;
class SourceCache;

// `request` with all that `task` says besides its files.
absl::StatusOr<Request> WithSettingsOf(const Task& task, Request request);

// A task's files, under names that do not depend on where the tree lies.
//
// The source's folder and the include folders are grouped under their highest common members, the
// tops, which also reach as high as any "../" does. The top that holds the source is the root of
// the request; the others are called @1, @2, ... in the order of their -I.
class SourceTree {
 public:
  // Reads the sources, and every header that any branch of any #if could include. After an #include
  // that a macro names, that is every header below the include folders. `cache` must outlive it.
  static absl::StatusOr<SourceTree> Collect(const Task& task, SourceCache& cache);

  // Its files and include folders, and nothing else.
  const Request& request() const { return request_; }
  // For a task with the same files.
  absl::StatusOr<Request> RequestFor(const Task& task) const;

  // Whether one of these paths of the request exists here and is not in the tree.
  bool LacksAny(const std::vector<std::string>& paths) const;
  // Adds those. They come from a server, so one that no source could include is refused.
  absl::Status AddIfPresent(const std::vector<std::string>& paths);

  // The paths of its sources and headers on this machine.
  std::set<std::string> LocalPaths() const;
  // What to call one of the request's files in a message. Other names are left as they are.
  std::string LocalPath(const std::string& path) const;

  // A tree of many files takes longer to read and scan than all the rest of a hit. So a later
  // process may recall it, without its content, if each file still has the same FileStamp.
  // A header that the recalled tree lacks is caught as any other is, by LacksAny().
  void Remember(const Task& task, const ClientCache& cache) const;
  static std::optional<SourceTree> Recall(const Task& task, SourceCache& sources,
                                          const ClientCache& cache);

 private:
  struct Found {
    // Differs from the lexical path where "../" follows a link.
    std::string disk_path;
    File file;
  };

  absl::Status ReadSources(const Task& task);
  absl::Status CollectHeaders(const Task& task);
  absl::Status ScanAll();
  absl::Status Lookup(const HeaderName& header, const std::string& includer);
  absl::Status Add(const std::string& path, const std::string& disk_path);
  absl::Status AddEveryHeader();
  bool CouldInclude(const std::string& path) const;
  absl::Status AssignNames();
  void FindTops();
  std::string NameOf(const std::string& path) const;
  // Keeps any "..". Empty for a name that cannot be the request's.
  std::string PathOf(const std::string& name) const;

  SourceCache* cache_ = nullptr;
  Request request_;
  std::vector<std::string> given_sources_;
  // All paths below are absolute and lexically normal.
  std::string source_;
  std::vector<std::string> include_dirs_;
  std::map<std::string, Found> files_;
  // Further disk paths that led to a file, with its lexical path.
  std::map<std::string, std::string> aliases_;
  uint64_t total_bytes_ = 0;
  std::deque<std::string> unscanned_;
  // For each disk path that was looked up, whether there is a file.
  std::map<std::string, bool> tried_;
  // Headers that the sources name, and that are left out until the compiler asks for them.
  std::set<std::string> deferred_;
  std::vector<std::string> defines_;
  // The files with an #include whose name comes from a macro.
  std::set<std::string> computed_includers_;
  // The values of macros that look like the name of a header.
  std::vector<HeaderName> macro_values_;
  // Folders that the names must reach.
  std::set<std::string> anchors_;
  // The lexical path and the disk path of each look-up that failed.
  std::set<std::pair<std::string, std::string>> misses_;
  std::vector<std::string> tops_;
  // Whether the request's headers differ from those on the disk; see GuardLinkedHeaders.
  bool has_guards_ = false;
  bool is_recalled_ = false;
};

}  // namespace cubinet
