#include "core/base/fd.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/base/status.h"

namespace cubinet {

void Fd::Reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

absl::Status SystemError(absl::string_view action) {
  const int error = errno;
  return {error == ENOENT || error == ENOTDIR ? absl::StatusCode::kNotFound
                                              : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", action, ": ", std::generic_category().message(error))};
}

absl::Status WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return SystemError("write");
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadAll(int fd, uint64_t limit) {
  const auto too_large = [limit] {
    return absl::OutOfRangeError(absl::StrCat("larger than the limit of ", limit, " bytes"));
  };
  struct stat info{};
  const uint64_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0;
  if (expected > limit) return too_large();
  std::string bytes(std::max<uint64_t>(expected + 1, 4096), '\0');
  size_t size = 0;
  while (true) {
    const ssize_t count = read(fd, bytes.data() + size, bytes.size() - size);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SystemError("read");
    if (count == 0) break;
    size += count;
    if (size > limit) return too_large();
    if (size == bytes.size()) bytes.resize(2 * size);
  }
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<Fd> CreateMemoryFile(absl::string_view content) {
  Fd file(memfd_create("cubinet", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid()) return SystemError("create a file in memory");
  CUBINET_RETURN_IF_ERROR(WriteAll(file.get(), content));
  return file;
}

absl::StatusOr<std::string> ReadFromStart(int fd) {
  if (lseek(fd, 0, SEEK_SET) < 0) return SystemError("rewind a file");
  return ReadAll(fd);
}

std::string PathOfFd(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

}  // namespace cubinet
