#include "plan/file_tree.h"

#include <climits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cubinet {
namespace {

// As in Linux.
constexpr int kMaxLinks = 40;

}  // namespace

const FileNode* FileTree::Follow(const std::string& folder, absl::string_view path) {
  if (path.empty() || path.size() >= PATH_MAX) return nullptr;
  // The root is the empty text here.
  std::string reached = path[0] == '/' || folder == "/" ? "" : folder;
  // Holds what is left of the path once a link has been put into it.
  std::string spliced;
  for (int links = 0; !path.empty();) {
    const absl::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(name.size());
    const bool must_be_folder = !path.empty();
    if (must_be_folder) path.remove_prefix(1);
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      OnClimb(reached);
      reached.resize(reached.empty() ? 0 : reached.rfind('/'));
      continue;
    }
    const size_t parent_size = reached.size();
    absl::StrAppend(&reached, "/", name);
    const FileNode* node = NodeAt(reached);
    if (node == nullptr) return nullptr;
    if (node->kind() == FileNode::KIND_FILE) return must_be_folder ? nullptr : node;
    if (node->kind() != FileNode::KIND_LINK) continue;
    ++links;
    if (links > kMaxLinks) return nullptr;
    reached.resize(absl::StartsWith(node->link_target(), "/") ? 0 : parent_size);
    spliced = absl::StrCat(node->link_target(), must_be_folder ? "/" : "", path);
    path = spliced;
  }
  return NodeAt(reached.empty() ? "/" : reached);
}

PlanTree::PlanTree(const v1::Plan& plan) : plan_(plan) {
  nodes_.reserve(plan.nodes_size());
  for (const FileNode& node : plan.nodes()) nodes_.emplace(node.path(), &node);
}

const FileNode* PlanTree::NodeAt(const std::string& path) {
  const auto found = nodes_.find(path);
  return found != nodes_.end() ? found->second : nullptr;
}

}  // namespace cubinet
