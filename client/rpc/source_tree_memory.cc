// The part of SourceTree that lives in the client cache: fields that each end in a NUL byte. They
// are the source's path and name, then five lists that each end in an empty field: the tops; the
// request's include folders; each header's path, disk path, name, digest and stamp; the pairs of
// disk paths that must stay one file; and the disk paths of failed look-ups.

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/environment.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/paths.h"
#include "client/rpc/client_cache.h"
#include "client/rpc/source_cache.h"
#include "client/rpc/source_tree.h"
#include "proto/key_builder.h"
#include "proto/normalize.h"

namespace cubinet {
namespace {

// Smaller trees are read about as quickly.
constexpr size_t kLeastFiles = 64;
// Stands for a stamp that cannot be trusted, or a disk path that equals the path.
constexpr absl::string_view kNone = "-";

Digest KeyOf(const Task& task, const File& source) {
  KeyBuilder key("tree/1");
  key.Add("host", HostName()).Add("task", TreeKey(task)).Add("source", source.digest);
  key.Add("folder", RealPath(ParentOf(task.sources[0])).value_or(""));
  for (const std::string& folder : task.include_dirs)
    key.Add("include", RealPath(folder).value_or(""));
  return key.Finish();
}

// FileStamp for absolute paths that come folder by folder.
class Stamper {
 public:
  std::string Of(const std::string& path) {
    const size_t name = path.rfind('/') + 1;
    if (path.compare(0, name, folder_) != 0) {
      folder_ = path.substr(0, name);
      open_ = Fd(open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    }
    return open_.valid() ? FileStampAt(open_.get(), &path[name]) : FileStamp(path);
  }

 private:
  std::string folder_;
  Fd open_;
};

bool HasDigest(const std::string& path, const Digest& digest) {
  const absl::StatusOr<std::string> content = ReadFile(path, kMaxInputBytes);
  return content.ok() && Digest::Of(*content) == digest;
}

// Not NFS, SMB, FUSE and the like, which answer stat() from a cache that only open() refreshes.
bool IsOnLocalDisk(const std::string& path) {
  constexpr int64_t kZfs = 0x2fc12fc1;
  const std::set<int64_t> local = {BTRFS_SUPER_MAGIC,
                                   EXT4_SUPER_MAGIC,
                                   F2FS_SUPER_MAGIC,
                                   OVERLAYFS_SUPER_MAGIC,
                                   TMPFS_MAGIC,
                                   XFS_SUPER_MAGIC,
                                   kZfs};
  struct statfs info{};
  return statfs(path.c_str(), &info) == 0 && local.contains(info.f_type);
}

// Taken before the content is read, so that no edit can slip in between.
std::string TrustedStamp(const SourceCache& sources, const std::string& path,
                         const Digest& digest) {
  std::string stamp = sources.StampWhenRead(path, digest);
  if (stamp.empty()) {
    // It may have settled during the compile.
    stamp = SettledStamp(path);
    if (!stamp.empty() && !HasDigest(path, digest)) stamp.clear();
  }
  return !stamp.empty() && IsOnLocalDisk(path) ? stamp : std::string(kNone);
}

}  // namespace

void SourceTree::Remember(const Task& task, const ClientCache& cache) const {
  if (files_.size() < kLeastFiles || has_guards_) return;
  std::string text;
  const auto add = [&](std::initializer_list<absl::string_view> fields) {
    for (const absl::string_view field : fields)
      text.append(field.data(), field.size()).push_back('\0');
  };
  add({source_, request_.sources[0].path});
  for (const auto* list : {&tops_, &request_.include_dirs}) {
    for (const std::string& item : *list) add({item});
    add({""});
  }
  for (const auto& [path, found] : files_) {
    if (path == source_) continue;
    add({path, found.disk_path == path ? kNone : found.disk_path, found.file.path,
         found.file.digest.Hex(), TrustedStamp(*cache_, found.disk_path, found.file.digest)});
  }
  add({""});
  for (const auto& [alias, path] : aliases_) add({alias, files_.at(path).disk_path});
  add({""});
  // One missing folder stands for all that was looked for below it.
  std::set<std::string> absent;
  for (auto [lexical, path] : misses_) {
    while (!absl::StrContains(path, "..") && FileStamp(ParentOf(path)).empty())
      path = ParentOf(path);
    if (!IsDirectory(path)) absent.insert(path);
  }
  for (const std::string& path : absent) add({path});
  cache.PutTree(KeyOf(task, request_.sources[0]), text);
}

std::optional<SourceTree> SourceTree::Recall(const Task& task, SourceCache& sources,
                                             const ClientCache& cache) {
  SourceTree tree;
  tree.given_sources_ = task.sources;
  tree.cache_ = &sources;
  if (task.link || task.sources.size() != 1 || !tree.ReadSources(task).ok()) return std::nullopt;
  File& source = tree.request_.sources[0];
  const auto text =
      source.format == Format::kCuda ? cache.GetTree(KeyOf(task, source)) : std::nullopt;
  if (!text) return std::nullopt;

  const std::vector<absl::string_view> fields = absl::StrSplit(*text, '\0');
  size_t at = 0;
  Stamper stamper;
  const auto next = [&] { return std::string(at < fields.size() ? fields[at++] : ""); };
  tree.source_ = next();
  source.path = next();
  tree.files_[tree.source_] = {};
  for (auto* list : {&tree.tops_, &tree.request_.include_dirs}) {
    for (std::string item = next(); !item.empty(); item = next()) list->push_back(item);
  }
  for (std::string path = next(); !path.empty(); path = next()) {
    std::string disk_path = next();
    if (disk_path == kNone) disk_path = path;
    File& file = tree.request_.headers.emplace_back(File{.path = next()});
    file.digest = Digest::FromHex(next()).value_or(Digest());
    const std::string stamp = next();
    if (stamp == kNone ? !HasDigest(disk_path, file.digest) : stamper.Of(disk_path) != stamp)
      return std::nullopt;
    tree.files_.emplace_hint(tree.files_.end(), std::move(path), Found());
  }
  for (std::string alias = next(); !alias.empty(); alias = next()) {
    if (FileStamp(alias) != FileStamp(next())) return std::nullopt;
  }
  for (std::string path = next(); !path.empty(); path = next()) {
    if (!stamper.Of(path).empty()) return std::nullopt;
  }
  return tree;
}

}  // namespace cubinet
