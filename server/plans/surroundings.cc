#include "server/plans/surroundings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "plan/terms.h"

namespace cubinet {

// Unless the source asks for the time, it only matters which equal files have equal times.
int64_t Surroundings::TimeOf(const FileNode& file) {
  if (file.mtime() == 0 || plan_.variables().contains(kClockVariable)) return file.mtime();
  std::vector<int64_t>& times = times_[file.digest()];
  const int64_t place = std::ranges::find(times, file.mtime()) - times.begin();
  if (place == std::ssize(times)) times.push_back(file.mtime());
  return place;
}

Surroundings::Answer Surroundings::Ask(const v1::Lookup& lookup) {
  if (lookup.kind() == v1::Lookup::KIND_VARIABLE) {
    const auto variable = plan_.variables().find(lookup.name());
    return {.value = variable != plan_.variables().end() ? &variable->second : nullptr};
  }
  const FileNode* node = tree_.Follow(lookup.name());
  if (lookup.kind() != v1::Lookup::KIND_READ) return {.node = node};
  if (node == nullptr || node->kind() != FileNode::KIND_FILE) return {};
  return {.node = node, .mtime = TimeOf(*node)};
}

std::string Surroundings::Describe(const v1::Lookup& lookup) {
  const Answer answer = Ask(lookup);
  if (answer.value != nullptr) return "=" + *answer.value;
  if (answer.node == nullptr) return "";
  const FileNode& node = *answer.node;
  if (lookup.kind() == v1::Lookup::KIND_READ) return absl::StrCat(node.digest(), answer.mtime);
  if (lookup.kind() == v1::Lookup::KIND_REAL_PATH) return node.path();
  return absl::StrCat(node.kind(), " ", node.size(), " ", node.path());
}

}  // namespace cubinet
