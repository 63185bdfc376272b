#include "compiler/runners/own_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "core/base/status.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

constexpr size_t kMaxFiles = 256;

bool Writes(StepCall call) {
  return call == StepCall::kOpenToReplace || call == StepCall::kOpenToUpdate;
}

}  // namespace

bool OwnFiles::Covers(StepCall call, const std::string& path) const {
  return Writes(call) || (IsAboutFile(call) && files.contains(path));
}

absl::StatusOr<StepReply> OwnFiles::Answer(StepCall call, const std::string& path) {
  if (files.size() > kMaxFiles) return absl::InternalError("a step has written too many files");
  File& file = files[path];
  if (Writes(call)) {
    if (call == StepCall::kOpenToReplace || !file.content.valid()) {
      CUBINET_ASSIGN_OR_RETURN(file.content, CreateMemoryFile());
    }
    file.is_written = true;
    return OpenedReply(file.content, O_RDWR);
  }
  if (call == StepCall::kOpenToRead) return OpenedReply(file.content, O_RDONLY);
  if (call == StepCall::kRealPath) return StepReply{.text = path};
  if (call == StepCall::kStat)
    return DescriptionReply(path, S_IFREG, lseek(file.content.get(), 0, SEEK_END));
  files.erase(path);
  return StepReply{};
}

StepReply FailedReply(int error) { return {.answer = {.error = error}}; }

// GCC tells folders apart by their inodes.
StepReply DescriptionReply(const std::string& path, uint32_t type, int64_t size) {
  StepReply reply{.answer = {.mode = type | 0755U, .size = size}};
  std::memcpy(&reply.answer.inode, Digest::Of(path).bytes().data(), sizeof reply.answer.inode);
  return reply;
}

absl::StatusOr<StepReply> OpenedReply(const Fd& file, int flags) {
  StepReply reply{.file = Fd(open(PathOfFd(file.get()).c_str(), flags | O_CLOEXEC))};
  if (!reply.file.valid()) return SystemError("open a file in memory");
  return reply;
}

}  // namespace cubinet
