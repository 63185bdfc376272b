#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/job/job.h"
#include "compiler/workers/nvidia/hermetic/answered_files.h"
#include "core/request/nvrtc_call.h"

namespace cubinet {

// The files of an NvrtcCall, under the paths that they have on its caller's machine. Those paths
// can reach the code, which must be what the caller's own NVRTC would give.
class CallersFiles final : public AnsweredFiles {
 public:
  // Both must outlive it.
  CallersFiles(const NvrtcCall& call, const Job& job) : call_(call), job_(job) {}

  FILE* Open(const char* path, const char* mode) override;
  int Stat(const char* path, struct stat* info) override;
  const char* WorkingDirectory() const override;

  // By their tidy spellings.
  const std::map<std::string, const File*>& read() const { return read_; }
  const std::set<std::string>& absent() const { return absent_; }
  bool was_asked_to_write() const { return was_asked_to_write_; }

 private:
  // Gives null, and sets errno, if there is no such file.
  const File* Find(const char* path);
  FILE* OpenScratch(const std::string& path, const char* mode);

  const NvrtcCall& call_;
  const Job& job_;
  std::map<std::string, const File*> read_;
  std::set<std::string> absent_;
  std::map<std::string, Fd> scratch_;
  bool was_asked_to_write_ = false;
};

}  // namespace cubinet
