#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    Reset(other.Release());
    return *this;
  }
  ~Fd() { Reset(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Reset(int fd = -1);

 private:
  int fd_ = -1;
};

// Describes the current errno: NotFound for a missing path, otherwise Unavailable.
absl::Status SystemError(absl::string_view action);

absl::Status WriteAll(int fd, absl::string_view bytes);

// Reads from the current position to the end. OutOfRange if there are more than `limit` bytes.
absl::StatusOr<std::string> ReadAll(int fd, uint64_t limit = std::numeric_limits<int64_t>::max());

// An anonymous file that lives in memory, so that it still works when the disk is full.
absl::StatusOr<Fd> CreateMemoryFile(absl::string_view content = "");
absl::StatusOr<std::string> ReadFromStart(int fd);

// A path under which this process, or a program it becomes, can open `fd` again.
std::string PathOfFd(int fd);

}  // namespace cubinet
