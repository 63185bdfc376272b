#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "client/launcher/local_files.h"

namespace cubinet {

// Offers the files that sources may include, in any branch of any #if, without preprocessing. It is
// only a guess that saves calls: what it misses, the server's preprocessor asks for.
class IncludeScan {
 public:
  // All that each name is defined as, from the name's end on. They point into the files' content.
  using Macros = std::unordered_multimap<std::string_view, std::string_view>;

  // `files` must outlive this.
  IncludeScan(LocalFiles& files, std::vector<std::string> searched_folders)
      : files_(files), folders_(std::move(searched_folders)) {}

  // These take effect with the next Run(). `definition` is what follows -D.
  void AddFile(const std::string& path);
  void AddHeader(absl::string_view name);
  // As if a file in `folder` said `#include SPELLED`.
  void AddInclude(const std::string& folder, absl::string_view spelled) {
    Search(folder, spelled, /*everywhere=*/false);
  }
  void AddMacro(const std::string& definition);

  void Run();

  const Macros& macros() const { return macros_; }
  // The files that were found, by each path under which the preprocessor may open them.
  const std::map<std::string, const FileNode*>& found() const { return found_; }
  // Whether a file compares its time with another's, by #pragma GCC dependency.
  bool compares_times() const { return compares_times_; }

 private:
  // The folder of the file that includes, and the text after #include.
  using Computed = std::pair<std::string, std::string>;

  bool Add(const std::string& path);
  void Scan(const std::string& folder, absl::string_view text);
  void ScanDirective(const std::string& folder, absl::string_view line);
  void Search(const std::string& folder, absl::string_view spelled, bool everywhere);
  size_t StartOfMacro(absl::string_view text) const;
  void Expand(const std::string& folder, absl::string_view text, int depth);

  LocalFiles& files_;
  const std::vector<std::string> folders_;
  // Each file that waits to be scanned, with its folder as the preprocessor will spell it.
  std::deque<std::pair<std::string, const std::string*>> waiting_;
  std::set<std::pair<const FileNode*, const FileNode*>> added_;
  std::map<std::string, const FileNode*> found_;
  std::unordered_set<std::string> searched_;
  std::set<Computed> computed_;
  Macros macros_;
  std::deque<std::string> given_macros_;
  size_t expansions_ = 0;
  bool compares_times_ = false;
};

}  // namespace cubinet
