#include "core/base/private_folder.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kSharedMark = ".cubinet-shared";

// The bits of its mode that let others in; 0 if it is no folder.
mode_t OpenBits(const struct stat& info) {
  if (!S_ISDIR(info.st_mode)) return 0;
  return info.st_mode & ((info.st_mode & S_ISGID) != 0 ? S_IRWXO : S_IRWXG | S_IRWXO);
}

// True if it was open.
bool Close(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || OpenBits(info) == 0) return false;
  chmod(path.c_str(), info.st_mode & ALLPERMS & ~OpenBits(info));
  return true;
}

absl::Status Open(const std::string& path, bool with_content) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || S_ISLNK(info.st_mode)) return absl::OkStatus();
  const mode_t added = S_IRGRP | S_IROTH | (S_ISDIR(info.st_mode) ? S_IXGRP | S_IXOTH : 0);
  if (chmod(path.c_str(), (info.st_mode & ALLPERMS) | added) != 0)
    return SystemError("share " + path);
  if (!with_content || !S_ISDIR(info.st_mode)) return absl::OkStatus();
  for (const std::string& name : ListDirectory(path))
    CUBINET_RETURN_IF_ERROR(Open(JoinPath(path, name), with_content));
  return absl::OkStatus();
}

}  // namespace

void CloseToOthers(const std::string& folder, const std::vector<std::string>& parts) {
  if (IsFile(JoinPath(folder, kSharedMark))) return;
  bool was_open = false;
  for (const std::string& part : parts) was_open |= Close(JoinPath(folder, part));
  const auto is_part = [&](const std::string& name) {
    return std::ranges::count(parts, name) != 0;
  };
  if (was_open && std::ranges::all_of(ListDirectory(folder), is_part)) Close(folder);
}

absl::Status CreatePrivateFolder(const std::string& folder, const std::vector<std::string>& parts) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(JoinPath(folder, parts.front())));
  CloseToOthers(folder, parts);
  return absl::OkStatus();
}

absl::Status ShareFolder(const std::string& folder, const std::vector<std::string>& parts) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(folder));
  CUBINET_ASSIGN_OR_RETURN(const std::string real, RealPath(folder));
  CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(
      JoinPath(real, kSharedMark), "Delete this file, and Cubinet closes the folder again.\n"));
  CUBINET_RETURN_IF_ERROR(Open(real, /*with_content=*/false));
  for (const std::string& part : parts)
    CUBINET_RETURN_IF_ERROR(Open(JoinPath(real, part), /*with_content=*/true));
  return absl::OkStatus();
}

}  // namespace cubinet
