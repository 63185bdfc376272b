#pragma once

#include <map>
#include <string>

#include "compiler/job/step.h"

namespace cubinet {

// The files in memory that one run of a step was given or has written.
class OwnFiles {
 public:
  struct File {
    Fd content;
    bool is_written = false;
  };

  // Whether the call is one for Answer(): it writes a file, or is about one of these.
  bool Covers(StepCall call, const std::string& path) const;
  absl::StatusOr<StepReply> Answer(StepCall call, const std::string& path);

  // By their paths.
  std::map<std::string, File> files;
};

StepReply FailedReply(int error);
// For kStat. `type` is S_IFREG or S_IFDIR.
StepReply DescriptionReply(const std::string& path, uint32_t type, int64_t size);
// It has the file opened again, with a position of its own.
absl::StatusOr<StepReply> OpenedReply(const Fd& file, int flags);

}  // namespace cubinet
