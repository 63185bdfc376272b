// The part of SourceTree that lives in the client cache: fields that each end in a NUL byte. They
// are the source's path and name, then five lists that each end in an empty field: the tops; the
// request's include folders; each header's path, disk path, name, digest and stamp; the pairs of
// disk paths that must stay one file; and the disk paths of failed look-ups.

#include <absl/strings/str_split.h>

#include "client/disk_cache/client_cache.h"
#include "client/sources/file_stamps.h"
#include "client/sources/source_cache.h"
#include "client/sources/source_tree.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

// Smaller trees are read about as quickly.
constexpr size_t kLeastFiles = 64;
constexpr size_t kFieldsOfHeader = 5;
// Stands for a stamp that cannot be trusted, or a disk path that equals the path.
constexpr absl::string_view kNone = "-";

// A stamp holds an inode number, which means nothing on another machine that shares the cache.
Digest KeyOf(const Task& task, const File& source) {
  KeyBuilder key("tree/2");
  key.Add("host", HostName()).Add("task", TreeKey(task)).Add("source", source.digest);
  key.Add("folder", RealPath(ParentOf(task.sources[0])).value_or(""));
  for (const std::string& folder : task.include_dirs)
    key.Add("include", RealPath(folder).value_or(""));
  return key.Finish();
}

// A file with no trusted stamp is read and hashed by each Recall().
std::string StampField(const std::string& path, const Digest& digest) {
  const std::string stamp = TrustedStamp(path, digest);
  return stamp.empty() ? std::string(kNone) : stamp;
}

}  // namespace

void SourceTree::Remember(const Task& task, const ClientCache& cache) const {
  // With guards, the digests in the request are not those of the files on the disk.
  if (files_.size() < kLeastFiles || has_guards_) return;
  std::string text;
  const auto add = [&](std::initializer_list<absl::string_view> fields) {
    for (const absl::string_view field : fields) {
      text.append(field.data(), field.size());
      text.push_back('\0');
    }
  };
  add({source_, request_.sources[0].path});
  for (const auto* list : {&tops_, &request_.include_dirs}) {
    for (const std::string& item : *list) add({item});
    add({""});
  }
  for (const auto& [path, found] : files_) {
    if (path == source_) continue;
    add({path, found.disk_path == path ? kNone : found.disk_path, found.file.path,
         found.file.digest.Hex(), StampField(found.disk_path, found.file.digest)});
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
  tree.is_recalled_ = true;
  if (task.link || task.sources.size() != 1 || !tree.ReadSources(task).ok()) return std::nullopt;
  File& source = tree.request_.sources[0];
  const auto text =
      source.format == Format::kCuda ? cache.GetTree(KeyOf(task, source)) : std::nullopt;
  if (!text) return std::nullopt;

  const std::vector<absl::string_view> fields = absl::StrSplit(*text, '\0');
  size_t at = 0;
  Stamper stamper;
  const auto next = [&]() -> std::string {
    if (at == fields.size()) return "";
    ++at;
    return std::string(fields[at - 1]);
  };
  tree.source_ = next();
  source.path = next();
  tree.files_[tree.source_] = {};
  tree.request_.headers.reserve(fields.size() / kFieldsOfHeader);
  for (auto* list : {&tree.tops_, &tree.request_.include_dirs}) {
    for (std::string item = next(); !item.empty(); item = next()) list->push_back(item);
  }
  for (std::string path = next(); !path.empty(); path = next()) {
    std::string disk_path = next();
    if (disk_path == kNone) disk_path = path;
    File& file = tree.request_.headers.emplace_back(File{.path = next()});
    file.digest = Digest::FromHex(next()).value_or(Digest());
    const std::string stamp = next();
    const bool unchanged =
        stamp == kNone ? HasDigest(disk_path, file.digest) : stamper.Of(disk_path) == stamp;
    if (!unchanged) return std::nullopt;
    tree.files_.emplace_hint(tree.files_.end(), std::move(path), Found());
  }
  for (std::string alias = next(); !alias.empty(); alias = next()) {
    const std::string original = next();
    if (FileStamp(alias) != FileStamp(original)) return std::nullopt;
  }
  // A file that has appeared where a look-up failed could shadow a header of the tree.
  for (std::string path = next(); !path.empty(); path = next()) {
    if (!stamper.Of(path).empty()) return std::nullopt;
  }
  return tree;
}

}  // namespace cubinet
