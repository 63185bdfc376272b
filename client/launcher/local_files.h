#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/file_tree.h"

namespace cubinet {

// This machine's disk, as far as it has been looked at. Each path is looked at once, so the picture
// never changes. The server is told of all its folders and links, but only of the files offered.
class LocalFiles : public FileTree {
 public:
  struct Entry {
    // A file has a digest once it is offered.
    FileNode node;
    bool exists = false;
    bool is_regular = false;
    std::shared_ptr<const std::string> content;
    // Whether its time can matter: GCC takes such a file for an equal one that has the same time.
    bool says_once = false;
  };

  // `folder` is the working directory, with no link in it.
  explicit LocalFiles(std::string folder);

  const std::string& folder() const { return folder_; }
  const FileNode* Follow(absl::string_view path) { return FileTree::Follow(folder_, path); }

  // Reads a file that Follow() has given, unless that was done before.
  absl::StatusOr<const Entry*> Offer(const FileNode& file);

  // Undoes that, for a file whose content nobody has used.
  void Withdraw(const FileNode& file);

  // The folders, links and offered files, by their paths.
  std::vector<const Entry*> Known() const;
  // Those that a ".." has left.
  const std::set<std::string>& climbed() const { return climbed_; }

  // All that following `paths` looks at, also in vain.
  std::set<const Entry*> PassedBy(const std::vector<std::string>& paths);

 private:
  const FileNode* NodeAt(const std::string& path) override;
  void OnClimb(const std::string& folder) override { climbed_.insert(folder); }

  const std::string folder_;
  std::unordered_map<std::string, Entry> entries_;
  std::set<std::string> climbed_;
  std::set<const Entry*>* passed_ = nullptr;
  uint64_t offered_bytes_ = 0;
};

// What is at `path` now, without following a link there and without its digest.
LocalFiles::Entry LookAt(const std::string& path);

}  // namespace cubinet
