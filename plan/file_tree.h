#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "absl/strings/string_view.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

using FileNode = v1::Plan::Node;

// Folders, files and links, in which a path is followed as the kernel would follow it.
class FileTree {
 public:
  virtual ~FileTree() = default;

  // The file or folder that `path` leads to, or null. `folder` is where a relative one starts.
  const FileNode* Follow(const std::string& folder, absl::string_view path);

 protected:
  // `path` is absolute and leads through no link. The node must live as long as the tree.
  virtual const FileNode* NodeAt(const std::string& path) = 0;
  // Told of each folder that a ".." leaves.
  virtual void OnClimb(const std::string& /*folder*/) {}
};

// The tree that a plan describes. `plan` must outlive it. Thread-safe.
class PlanTree : public FileTree {
 public:
  explicit PlanTree(const v1::Plan& plan);

  const FileNode* Follow(absl::string_view path) { return FileTree::Follow(plan_.folder(), path); }

 private:
  const FileNode* NodeAt(const std::string& path) override;

  const v1::Plan& plan_;
  std::unordered_map<std::string_view, const FileNode*> nodes_;
};

}  // namespace cubinet
