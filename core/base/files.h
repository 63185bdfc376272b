#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/fd.h"

namespace cubinet {

inline constexpr uint64_t kMaxFileBytes = uint64_t{2} << 30;

absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t limit = kMaxFileBytes);
// A text file that the user has named, as CleanText gives it. Every failure is a rejection.
absl::StatusOr<std::string> ReadUserText(const std::string& path, uint64_t limit = kMaxFileBytes);

absl::Status CreateDirectories(const std::string& path);
void RemoveTree(const std::string& path);
bool IsFile(const std::string& path);
bool IsDirectory(const std::string& path);

// The room that the files below a folder take.
uint64_t DiskUsage(const std::string& folder);

// The names in a folder, sorted. Empty if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

// The files below `root`, relative to it and sorted. Follows links, except in circles, and skips
// hidden entries. Nothing if that takes a look at more than `max_entries` entries.
std::optional<std::vector<std::string>> ListTree(const std::string& root, size_t max_entries);

// The absolute path with every link resolved.
absl::StatusOr<std::string> RealPath(const std::string& path);

// An exclusive lock on `path`, which lasts until the result is closed. Unless told to wait, it
// gives AlreadyExists while another holds that.
absl::StatusOr<Fd> LockFile(const std::string& path, bool wait = true);

// Differs after every write to the file or replacement of it, whatever its mtime is set to.
// Empty if there is no such file.
std::string FileStamp(const std::string& path);
// The same below an open folder, which saves the walk to it.
std::string FileStampAt(int folder, const char* name);
// The same, but empty also for a file so young that it could change again within one tick of its
// file system's clock.
std::string SettledStamp(const std::string& path);

}  // namespace cubinet
