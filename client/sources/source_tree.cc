#include "client/sources/source_tree.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/sources/header_names.h"
#include "client/sources/linked_headers.h"
#include "client/sources/source_cache.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr size_t kMaxWalkedEntries = 100000;

int MostRepeatsOfAName(const std::string& path) {
  std::map<absl::string_view, int> counts;
  int most = 0;
  for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (name != "." && name != "..") most = std::max(most, ++counts[name]);
  }
  return most;
}

// With a link such as `ln -s . mylib`, each #include "mylib/a.h" leads one round further. Only the
// compiler knows where include guards end that.
bool FollowsLinkCycle(const std::string& path) {
  constexpr int kMaxRounds = 2;
  const int repeats = MostRepeatsOfAName(path);
  return repeats > kMaxRounds && MostRepeatsOfAName(RealPath(path).value_or(path)) < repeats;
}

// The highest folder that a look-up of `name` in `folder` passes through.
std::string HighestFolder(std::string folder, const std::string& name) {
  const std::string normal = NormalizePath(name);
  for (absl::string_view rest = normal; absl::ConsumePrefix(&rest, "../");)
    folder = ParentOf(folder);
  return folder;
}

}  // namespace

absl::StatusOr<Request> WithSettingsOf(const Task& task, Request request) {
  CUBINET_ASSIGN_OR_RETURN(request.targets, TargetList::Parse(task.targets));
  request.names = task.names;
  request.emit = task.emit;
  request.options = task.options;
  request.toolchain = task.toolchain;
  if (task.options.host.empty()) request.options.host = kThisHost;
  return request;
}

absl::StatusOr<Request> SourceTree::RequestFor(const Task& task) const {
  return WithSettingsOf(task, request_);
}

absl::StatusOr<SourceTree> SourceTree::Collect(const Task& task, SourceCache& cache) {
  SourceTree tree;
  tree.cache_ = &cache;
  tree.given_sources_ = task.sources;
  tree.request_.link = task.link;
  CUBINET_RETURN_IF_ERROR(tree.ReadSources(task));
  const std::vector<File>& sources = tree.request_.sources;
  if (!task.link && sources.size() == 1 && sources[0].format == Format::kCuda) {
    CUBINET_RETURN_IF_ERROR(tree.CollectHeaders(task));
  } else if (!task.include_dirs.empty()) {
    // Normalize() then refuses it, along with all else that cannot apply.
    tree.request_.include_dirs = {"."};
  }
  return tree;
}

absl::Status SourceTree::ReadSources(const Task& task) {
  std::set<std::string> names;
  for (const std::string& path : task.sources) {
    std::string name = BaseName(path);
    const bool is_unique = names.insert(name).second;
    if (!is_unique) name = absl::StrCat("@", request_.sources.size(), "/", name);
    CUBINET_ASSIGN_OR_RETURN(File source, cache_->Read(path));
    source.path = name;
    source.format = task.format != Format::kUnspecified ? task.format : FormatOfPath(path);
    request_.sources.push_back(std::move(source));
  }
  return absl::OkStatus();
}

absl::Status SourceTree::CollectHeaders(const Task& task) {
  CUBINET_ASSIGN_OR_RETURN(const std::string folder, RealPath(ParentOf(task.sources[0])));
  source_ = JoinPath(folder, request_.sources[0].path);
  files_[source_] = {source_, request_.sources[0]};
  unscanned_.push_back(source_);
  anchors_.insert(folder);
  for (const std::string& given : task.include_dirs) {
    // Compilers pass over a folder that does not exist, and build systems rely on that.
    if (!IsDirectory(given)) {
      cache_->NoteAbsent(given);
      continue;
    }
    CUBINET_ASSIGN_OR_RETURN(const std::string real, RealPath(given));
    include_dirs_.push_back(real);
    anchors_.insert(real);
  }
  defines_ = task.options.defines;
  // A macro from the command line can name a header as well as one in a file can.
  for (const std::string& macro : defines_) {
    const std::string line = "#define X " + macro.substr(macro.find('=') + 1);
    for (HeaderName& value : ScanIncludes(line).macro_values) macro_values_.push_back(value);
  }
  CUBINET_RETURN_IF_ERROR(ScanAll());
  if (!computed_includers_.empty()) CUBINET_RETURN_IF_ERROR(AddEveryHeader());
  return AssignNames();
}

absl::Status SourceTree::ScanAll() {
  while (!unscanned_.empty()) {
    const std::string path = unscanned_.front();
    const auto scan = cache_->IncludesOf(files_[path].file);
    const Includes& includes = *scan;
    if (includes.computed) computed_includers_.insert(path);
    macro_values_.insert(macro_values_.end(), includes.macro_values.begin(),
                         includes.macro_values.end());
    for (const HeaderName& header : includes.headers) CUBINET_RETURN_IF_ERROR(Lookup(header, path));
    unscanned_.pop_front();
  }
  return absl::OkStatus();
}

absl::Status SourceTree::Lookup(const HeaderName& header, const std::string& includer) {
  // An absolute path would tie the key to this machine; the compiler reports it.
  if (header.name.empty() || header.name[0] == '/') return absl::OkStatus();
  // Each has a lexical path, from which the name comes, and a disk path, which is read.
  std::vector<std::pair<std::string, std::string>> folders;
  if (header.quoted) folders.emplace_back(ParentOf(includer), ParentOf(files_[includer].disk_path));
  for (const std::string& folder : include_dirs_) folders.emplace_back(folder, folder);

  for (const auto& [folder, disk_folder] : folders) {
    const std::string disk_path = JoinPath(disk_folder, header.name);
    const auto [tried, is_new] = tried_.emplace(disk_path, false);
    const auto path = [&] { return NormalizePath(JoinPath(folder, header.name)); };
    if (is_new && IsFile(disk_path)) {
      tried->second = true;
      anchors_.insert(HighestFolder(folder, header.name));
      if (FollowsLinkCycle(disk_path)) {
        deferred_.insert(path());
      } else {
        CUBINET_RETURN_IF_ERROR(Add(path(), disk_path));
      }
    }
    if (!tried->second) {
      const bool is_new_miss = misses_.emplace(path(), disk_path).second;
      if (is_new_miss) cache_->NoteAbsent(disk_path);
    }
    // Climbing out of the later folders too would tie the names to where those folders lie.
    if (tried->second && absl::StrContains(header.name, "../")) break;
  }
  return absl::OkStatus();
}

absl::Status SourceTree::Add(const std::string& path, const std::string& disk_path) {
  if (const auto known = files_.find(path); known != files_.end()) {
    const std::string& other = known->second.disk_path;
    if (other != disk_path) aliases_.emplace(disk_path, path);
    if (other == disk_path || FileStamp(other) == FileStamp(disk_path)) return absl::OkStatus();
    return Rejected("'", disk_path, "' and '", other,
                    "' are different files under one name, because '..' follows a link; include "
                    "one of them through -I");
  }
  CUBINET_ASSIGN_OR_RETURN(File file, cache_->Read(disk_path));
  total_bytes_ += file.content->size();
  if (files_.size() >= kMaxRequestFiles || total_bytes_ > kMaxRequestBytes) {
    return Rejected("the headers that may be included pass the limit of ", kMaxRequestFiles,
                    " files or ", kMaxRequestBytes >> 20, " MiB at '", path, "'; narrow -I");
  }
  files_[path] = {disk_path, std::move(file)};
  unscanned_.push_back(path);
  return absl::OkStatus();
}

// Only a shortcut: what it misses comes back as an absent header, and is added then.
absl::Status SourceTree::AddEveryHeader() {
  std::set<std::string> candidates;
  const auto offer = [&](const std::string& folder, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (LooksLikeHeader(name)) candidates.insert(JoinPath(folder, name));
    }
  };
  for (const std::string& folder : include_dirs_) {
    offer(folder, ListTree(folder, kMaxWalkedEntries).value_or(std::vector<std::string>()));
  }
  // The source may lie in a home folder or in /tmp, so this goes no deeper.
  offer(ParentOf(source_), ListDirectory(ParentOf(source_)));
  if (candidates.size() > kMaxRequestFiles / 2) candidates.clear();
  for (const std::string& path : candidates) {
    if (IsFile(path)) Add(path, path).IgnoreError();
  }
  CUBINET_RETURN_IF_ERROR(ScanAll());

  // The compiler may not ask for a file above the tops, so those that macros hold are followed
  // here.
  const std::vector<HeaderName> values = std::exchange(macro_values_, {});
  for (const HeaderName& value : values) {
    if (!absl::StartsWith(value.name, "../")) continue;
    for (const std::string& includer : computed_includers_) {
      CUBINET_RETURN_IF_ERROR(Lookup(value, includer));
    }
  }
  return ScanAll();
}

void SourceTree::FindTops() {
  tops_.clear();
  std::vector<std::string> roots = {ParentOf(source_)};
  roots.insert(roots.end(), include_dirs_.begin(), include_dirs_.end());
  for (const std::string& root : roots) {
    // A folder sorts before all that is below it.
    const std::string& top = *std::ranges::find_if(
        anchors_, [&](const std::string& anchor) { return PathBelow(anchor, root).has_value(); });
    if (std::ranges::count(tops_, top) == 0) tops_.push_back(top);
  }
}

absl::Status SourceTree::AssignNames() {
  FindTops();
  for (auto& [path, found] : files_) {
    found.file.path = NameOf(path);
    for (auto miss = misses_.lower_bound({path, ""}); miss != misses_.end() && miss->first == path;
         ++miss) {
      if (!IsDirectory(ParentOf(miss->second))) continue;
      return Rejected("'", found.disk_path, "' would be taken for '", miss->second,
                      "', because '..' follows a link; include it through -I");
    }
  }
  request_.sources = {files_[source_].file};
  request_.headers.clear();
  std::vector<std::string> disk_paths;
  for (const auto& [path, found] : files_) {
    if (path == source_) continue;
    request_.headers.push_back(found.file);
    disk_paths.push_back(found.disk_path);
  }
  has_guards_ = GuardLinkedHeaders(request_.headers, disk_paths);
  request_.include_dirs.clear();
  for (const std::string& folder : include_dirs_) request_.include_dirs.push_back(NameOf(folder));
  return absl::OkStatus();
}

std::string SourceTree::NameOf(const std::string& path) const {
  for (size_t i = 0; i < tops_.size(); ++i) {
    if (const auto below = PathBelow(tops_[i], path)) {
      return i == 0 ? *below : NormalizePath(absl::StrCat("@", i, "/", *below));
    }
  }
  return path;
}

std::string SourceTree::PathOf(const std::string& name) const {
  if (tops_.empty() || name.empty() || name[0] == '/') return "";
  const std::pair<std::string, std::string> parts = absl::StrSplit(name, absl::MaxSplits('/', 1));
  size_t top = 0;
  if (name[0] == '@' && absl::SimpleAtoi(parts.first.substr(1), &top) && top < tops_.size()) {
    return JoinPath(tops_[top], parts.second);
  }
  return JoinPath(tops_[0], name);
}

bool SourceTree::LacksAny(const std::vector<std::string>& paths) const {
  // Most are system headers, for which the compiler looked in each include folder. One missing
  // folder answers for all below it.
  std::map<std::string, bool> has_folder;
  return std::ranges::any_of(paths, [&](const std::string& name) {
    const std::string path = PathOf(name);
    if (path.empty()) return false;
    const auto [folder, is_new] = has_folder.emplace(path.substr(0, path.rfind('/') + 1), false);
    if (is_new) folder->second = IsDirectory(folder->first);
    if (files_.contains(path)) return false;
    if (folder->second && IsFile(path)) return true;
    // A recalled tree serves one compile, and nobody asks what that found absent.
    if (!is_recalled_) cache_->NoteAbsent(path);
    return false;
  });
}

// The server chooses the paths that it asks for. Without this check it could have any file of the
// client sent to it.
bool SourceTree::CouldInclude(const std::string& path) const {
  if (deferred_.contains(path)) return true;
  const auto is_hidden = [](const std::string& name) {
    return absl::StrContains("/" + name, "/.");
  };
  for (const std::string& folder : include_dirs_) {
    const std::optional<std::string> name = PathBelow(folder, path);
    if (name && !is_hidden(*name) && MayShadowSystemHeader(*name)) return true;
  }
  // A macro could name any file, but only one of code is believed without a trace of its name.
  if (computed_includers_.empty() || is_hidden(NameOf(path))) return false;
  const auto names_it = [name = BaseName(path)](const std::string& text) {
    return absl::StrContains(text, name);
  };
  return LooksLikeCode(path) || std::ranges::any_of(defines_, names_it) ||
         std::ranges::any_of(files_,
                             [&](const auto& each) { return names_it(*each.second.file.content); });
}

absl::Status SourceTree::AddIfPresent(const std::vector<std::string>& paths) {
  for (const std::string& name : paths) {
    const std::string path = PathOf(name);
    if (files_.contains(path) || !IsFile(path)) continue;
    if (NormalizePath(path) != path) {
      return Rejected("a macro names the header '", NormalizePath(path),
                      "', which lies above the folders of this compile; add its folder with -I");
    }
    if (const auto miss = misses_.lower_bound({path, ""});
        miss != misses_.end() && miss->first == path && IsFile(miss->second)) {
      return ChangedMeanwhile(path);
    }
    if (!CouldInclude(path)) {
      return Rejected("the server asks for '", path,
                      "', which is not sent: no source or macro spells that name");
    }
    CUBINET_RETURN_IF_ERROR(Add(path, path));
  }
  CUBINET_RETURN_IF_ERROR(ScanAll());
  return AssignNames();
}

std::set<std::string> SourceTree::LocalPaths() const {
  std::set<std::string> paths(given_sources_.begin(), given_sources_.end());
  for (const auto& [path, found] : files_)
    paths.insert(paths.end(), found.disk_path.empty() ? path : found.disk_path);
  return paths;
}

std::string SourceTree::LocalPath(const std::string& path) const {
  for (size_t i = 0; i < request_.sources.size(); ++i) {
    if (request_.sources[i].path == path) return given_sources_[i];
  }
  const std::string local = PathOf(path);
  if (!files_.contains(local)) return path;
  return PathBelow(RealPath(".").value_or("?"), local).value_or(local);
}

}  // namespace cubinet
