// Hides files where the kernel lacks Landlock, by changing to a root that holds only the visible
// ones. The user namespace is what lets a process without privileges mount.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/sandbox/mechanisms.h"
#include "core/base/fd.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// The new root is put together on a mount that covers this folder, in this namespace only.
constexpr const char* kNewRoot = "/tmp";

absl::Status WriteSetting(const char* path, const std::string& value) {
  const Fd file(open(path, O_WRONLY | O_CLOEXEC));
  if (!file.valid()) return SystemError(absl::StrCat("open ", path));
  return WriteAll(file.get(), value);
}

absl::Status Unshare() {
  // The ids are read first, since the new namespace has no mapping for them yet.
  const std::string user = absl::StrCat(geteuid(), " ", geteuid(), " 1");
  const std::string group = absl::StrCat(getegid(), " ", getegid(), " 1");
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) != 0) {
    return SystemError("create namespaces");
  }
  // Linux lets an unprivileged process write gid_map only after this. gVisor has no such file, and
  // needs none.
  WriteSetting("/proc/self/setgroups", "deny").IgnoreError();
  CUBINET_RETURN_IF_ERROR(WriteSetting("/proc/self/uid_map", user));
  return WriteSetting("/proc/self/gid_map", group);
}

absl::Status BindReadOnly(const std::string& source, const std::string& path) {
  const std::string target = kNewRoot + path;
  // A bind mount needs a mount point of the same kind as its source.
  if (IsDirectory(source)) {
    CUBINET_RETURN_IF_ERROR(CreateDirectories(target));
  } else if (!IsFile(target)) {
    CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(target)));
    CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(target, ""));
  }
  struct statvfs info{};
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0 ||
      statvfs(target.c_str(), &info) != 0) {
    return SystemError("mount " + path);
  }
  // A bind mount becomes read-only in a second step. In a user namespace, that step may not clear
  // the flags that the outer mount has set.
  const uint64_t kept = info.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
  const uint64_t flags = MS_REMOUNT | MS_BIND | MS_RDONLY | kept;
  if (mount(nullptr, target.c_str(), nullptr, flags, nullptr) != 0) {
    return SystemError("make read-only " + path);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status EnterEmptyNamespaces(const std::vector<std::string>& visible) {
  CUBINET_RETURN_IF_ERROR(Unshare());
  // The paths are opened first, since the next mount hides those that lie below kNewRoot.
  std::vector<Fd> sources;
  for (const std::string& path : visible) {
    sources.emplace_back(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!sources.back().valid()) return SystemError("open " + path);
  }
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", kNewRoot, "tmpfs", MS_NOSUID | MS_NODEV, "size=1m") != 0) {
    return SystemError("mount a new root");
  }
  for (size_t i = 0; i < visible.size(); ++i) {
    CUBINET_RETURN_IF_ERROR(BindReadOnly(PathOfFd(sources[i].get()), visible[i]));
  }
  // Tools take their input and output under these names.
  CUBINET_RETURN_IF_ERROR(BindReadOnly("/proc/self/fd", "/proc/self/fd"));
  // pivot_root(".", ".") stacks the old root on the new one, so it needs no folder of its own and
  // umount2() can detach it.
  if (chdir(kNewRoot) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
      umount2(".", MNT_DETACH) != 0 || chdir("/") != 0 ||
      mount(nullptr, "/", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV,
            nullptr) != 0) {
    return SystemError("change the root");
  }
  return absl::OkStatus();
}

}  // namespace cubinet
