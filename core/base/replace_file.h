#pragma once

// Writes whole files. Readers see the old content or the new, never a part, and a write that fails
// leaves the old.

#include <sys/types.h>

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

using FileWriter = std::function<absl::Status(int descriptor)>;

struct ReplaceOptions {
  // Less the umask, for a file that is not there yet.
  mode_t new_mode = 0666;
  // Whether the new content survives a power cut.
  bool durable = false;
};

// For a file that a user has named. It keeps its owner, mode, access list and links. Where that
// takes writing in place, as it does with hard links, a reader may see a part. Devices and pipes
// such as /dev/stdout are appended to.
absl::Status ReplaceFile(const std::string& path, absl::string_view bytes,
                         const ReplaceOptions& options = {});
absl::Status ReplaceFileBy(const std::string& path, const FileWriter& write,
                           const ReplaceOptions& options = {});

// For a file in a folder that only Cubinet writes. Nothing of an earlier one is kept.
absl::Status ReplaceOwnFile(const std::string& path, absl::string_view bytes);

// Where the symbolic links at `path` lead, whether or not a file is there.
std::string FollowLinks(std::string path);

// From now on SIGINT, SIGTERM and SIGHUP end the process only once no temporary file has a name and
// no file is half written. For a program's main().
void DeferInterruptsWhileWriting();

}  // namespace cubinet
