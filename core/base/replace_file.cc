#include "core/base/replace_file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <optional>

#include "absl/strings/match.h"
#include "core/base/fd.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

std::atomic<int> uninterruptible_steps = 0;
std::atomic<int> pending_signal = 0;

void EndIfInterrupted() {
  if (pending_signal == 0 || uninterruptible_steps != 0) return;
  signal(pending_signal, SIG_DFL);
  raise(pending_signal);
}

class UninterruptibleStep {
 public:
  UninterruptibleStep() { ++uninterruptible_steps; }
  ~UninterruptibleStep() {
    --uninterruptible_steps;
    EndIfInterrupted();
  }
  UninterruptibleStep(const UninterruptibleStep&) = delete;
  UninterruptibleStep& operator=(const UninterruptibleStep&) = delete;
};

// A new file beside `target`, which is gone afterwards unless it has taken that one's place.
class Temporary {
 public:
  explicit Temporary(std::string target) : target_(std::move(target)) {}
  ~Temporary() {
    if (!name_.empty()) unlink(name_.c_str());
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  absl::Status CreateNamed(mode_t mode) {
    CUBINET_RETURN_IF_ERROR(ChooseName());
    file_.Reset(open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return file_.valid() ? absl::OkStatus() : SystemError("open");
  }

  // Without a name, where the file system has such files: then even a kill leaves nothing.
  absl::Status Create(mode_t mode) {
    file_.Reset(open(ParentOf(target_).c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
    const bool can_be_named = file_.valid() && access(PathOfFd(fd()).c_str(), F_OK) == 0;
    return can_be_named ? absl::OkStatus() : CreateNamed(mode);
  }

  int fd() const { return file_.get(); }

  absl::Status TakeTargetsPlace() {
    if (name_.empty()) {
      CUBINET_RETURN_IF_ERROR(ChooseName());
      if (linkat(AT_FDCWD, PathOfFd(fd()).c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0)
        return SystemError("write");
    }
    // Network file systems report a full disk only here.
    if (close(file_.Release()) != 0) return SystemError("write");
    if (rename(name_.c_str(), target_.c_str()) != 0) return SystemError("rename");
    name_.clear();
    return absl::OkStatus();
  }

 private:
  absl::Status ChooseName() {
    uint64_t random = 0;
    if (getentropy(&random, sizeof random) != 0) return SystemError("get a random name");
    while_named_.emplace();
    name_ = JoinPath(ParentOf(target_), absl::StrCat(".cubinet-", absl::Hex(random)));
    return absl::OkStatus();
  }

  const std::string target_;
  std::optional<UninterruptibleStep> while_named_;
  std::string name_;
  Fd file_;
};

absl::Status Sync(int file) { return fsync(file) == 0 ? absl::OkStatus() : SystemError("write"); }

// False if `file` cannot be given all of them, as when the old one is another user's.
bool CopyPermissions(const std::string& path, const struct stat& old, int file) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  if (fchown(file, old.st_uid, old.st_gid) != 0 || fchmod(file, old.st_mode & ALLPERMS) != 0)
    return false;
  std::string list(std::max<ssize_t>(getxattr(path.c_str(), kAccessList, nullptr, 0), 0), '\0');
  if (list.empty()) {
    // The folder may have handed one down.
    fremovexattr(file, kAccessList);
    return true;
  }
  return getxattr(path.c_str(), kAccessList, list.data(), list.size()) > 0 &&
         fsetxattr(file, kAccessList, list.data(), list.size(), 0) == 0;
}

absl::Status CopyInPlace(int from, const std::string& path, bool durable) {
  const UninterruptibleStep step;
  Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file.valid()) return SystemError("open");
  const off_t size = lseek(from, 0, SEEK_END);
  // A full disk must show before the old content is touched.
  if (fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT)) {
    return SystemError("write");
  }
  for (off_t done = 0; done < size;) {
    if (sendfile(file.get(), from, &done, size - done) <= 0) return SystemError("write");
  }
  if (ftruncate(file.get(), size) != 0) return SystemError("write");
  if (durable) CUBINET_RETURN_IF_ERROR(Sync(file.get()));
  return close(file.Release()) == 0 ? absl::OkStatus() : SystemError("write");
}

absl::Status Append(const std::string& path, const FileWriter& write) {
  const Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  return file.valid() ? write(file.get()) : SystemError("open");
}

absl::Status Replace(const std::string& given, const FileWriter& write,
                     const ReplaceOptions& options) {
  struct stat old{};
  const bool exists = stat(given.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || given == "/dev/stdout" || given == "/dev/stderr" ||
                 absl::StartsWith(given, "/dev/fd/"))) {
    return Append(given, write);
  }
  const std::string path = FollowLinks(given);
  Temporary temporary(path);
  absl::Status created = temporary.Create(exists ? 0600 : options.new_mode);
  if (!created.ok()) {
    if (!exists) return created;
    // A file can be writable in a folder that is not.
    CUBINET_ASSIGN_OR_RETURN(const Fd staged, CreateMemoryFile());
    CUBINET_RETURN_IF_ERROR(write(staged.get()));
    return CopyInPlace(staged.get(), path, options.durable);
  }
  CUBINET_RETURN_IF_ERROR(write(temporary.fd()));
  if (exists && (old.st_nlink > 1 || !CopyPermissions(path, old, temporary.fd())))
    return CopyInPlace(temporary.fd(), path, options.durable);
  if (!options.durable) return temporary.TakeTargetsPlace();
  CUBINET_RETURN_IF_ERROR(Sync(temporary.fd()));
  CUBINET_RETURN_IF_ERROR(temporary.TakeTargetsPlace());
  return Sync(Fd(open(ParentOf(path).c_str(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace

absl::Status ReplaceFileBy(const std::string& path, const FileWriter& write,
                           const ReplaceOptions& options) {
  const absl::Status status = Replace(path, write, options);
  return status.ok() ? status : WithContext(status, path);
}

absl::Status ReplaceFile(const std::string& path, absl::string_view bytes,
                         const ReplaceOptions& options) {
  return ReplaceFileBy(path, [&](int file) { return WriteAll(file, bytes); }, options);
}

absl::Status ReplaceOwnFile(const std::string& path, absl::string_view bytes) {
  Temporary temporary(path);
  absl::Status status = temporary.CreateNamed(0666);
  if (status.ok()) status = WriteAll(temporary.fd(), bytes);
  if (status.ok()) status = temporary.TakeTargetsPlace();
  return status.ok() ? status : WithContext(status, path);
}

std::string FollowLinks(std::string path) {
  constexpr int kMaxLinks = 40;
  std::string target(PATH_MAX, '\0');
  for (int link = 0; link < kMaxLinks; ++link) {
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    if (size <= 0) break;
    path = JoinPath(ParentOf(path), target.substr(0, size));
  }
  return path;
}

void DeferInterruptsWhileWriting() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto earlier = signal(number, [](int received) {
      pending_signal = received;
      EndIfInterrupted();
    });
    // As under nohup.
    if (earlier == SIG_IGN) signal(number, SIG_IGN);
  }
}

}  // namespace cubinet
