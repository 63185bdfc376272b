#include "client/launcher/local_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "client/launcher/programs.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/request/normalize.h"

namespace cubinet {

LocalFiles::Entry LookAt(const std::string& path) {
  LocalFiles::Entry entry;
  entry.node.set_path(path);
  struct stat info{};
  entry.exists = lstat(path.c_str(), &info) == 0;
  if (!entry.exists || S_ISDIR(info.st_mode)) return entry;
  if (S_ISLNK(info.st_mode)) {
    std::array<char, PATH_MAX> target{};
    entry.exists = readlink(path.c_str(), target.data(), target.size() - 1) > 0;
    entry.node.set_kind(FileNode::KIND_LINK);
    entry.node.set_link_target(target.data());
    return entry;
  }
  entry.is_regular = S_ISREG(info.st_mode);
  entry.node.set_kind(FileNode::KIND_FILE);
  entry.node.set_mtime(info.st_mtime);
  return entry;
}

LocalFiles::LocalFiles(std::string folder) : folder_(std::move(folder)) {
  Follow("/");
  Follow(folder_);
}

const FileNode* LocalFiles::NodeAt(const std::string& path) {
  auto found = entries_.find(path);
  if (found == entries_.end()) found = entries_.emplace(path, LookAt(path)).first;
  if (passed_ != nullptr) passed_->insert(&found->second);
  return found->second.exists ? &found->second.node : nullptr;
}

absl::StatusOr<const LocalFiles::Entry*> LocalFiles::Offer(const FileNode& file) {
  Entry& entry = entries_.at(file.path());
  if (entry.content) return &entry;
  if (!entry.is_regular) return CannotServe("an input is no regular file", file.path());
  absl::StatusOr<std::string> content =
      ReadFile(file.path(), std::min(kMaxInputBytes, kMaxRequestBytes - offered_bytes_));
  if (!content.ok()) return CannotServe("an input is unreadable or too large", file.path());
  offered_bytes_ += content->size();
  entry.node.set_digest(std::string(Digest::Of(*content).bytes()));
  entry.node.set_size(content->size());
  entry.says_once = LongTextContains(*content, "once");
  entry.content = std::make_shared<const std::string>(*std::move(content));
  return &entry;
}

void LocalFiles::Withdraw(const FileNode& file) {
  Entry& entry = entries_.at(file.path());
  offered_bytes_ -= entry.node.size();
  entry.node.clear_digest();
  entry.content = nullptr;
}

std::vector<const LocalFiles::Entry*> LocalFiles::Known() const {
  std::vector<const Entry*> known;
  for (const auto& [path, entry] : entries_) {
    if (entry.exists && (entry.node.kind() != FileNode::KIND_FILE || entry.content))
      known.push_back(&entry);
  }
  std::ranges::sort(known, std::less(),
                    [](const Entry* entry) -> const std::string& { return entry->node.path(); });
  return known;
}

std::set<const LocalFiles::Entry*> LocalFiles::PassedBy(const std::vector<std::string>& paths) {
  std::set<const Entry*> passed;
  passed_ = &passed;
  for (const std::string& path : paths) Follow(path);
  passed_ = nullptr;
  return passed;
}

}  // namespace cubinet
