#pragma once

// The file system that NVRTC sees, laid out as virtual_paths.h says.
//
// A request's files arrive in memory, and a toolchain may be installed anywhere. NVRTC opens
// headers by path, though, and writes those paths into line info. Answering its calls here gives it
// the same paths on every machine. It also shows which headers it read, by which the stage cache
// matches a result, and where it looked in vain, by which the client finds a header that it did not
// send.

#include <sys/stat.h>

#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/job/job.h"
#include "compiler/job/virtual_paths.h"
#include "compiler/workers/nvidia/hermetic/answered_files.h"

namespace cubinet {

class VirtualFiles final : public AnsweredFiles {
 public:
  // `toolchain` and `job` must outlive it. The file at kPrecompiledPath is the descriptor
  // `precompiled`.
  VirtualFiles(const Toolchain& toolchain, const Job& job, int precompiled);

  FILE* Open(const char* path, const char* mode) override;
  int Stat(const char* path, struct stat* info) override;
  const char* WorkingDirectory() const override { return kWorkingDirectory; }

  // The first failure to give the compiler a file that exists. The compiler took that file for
  // absent, so its verdict is void.
  const absl::Status& status() const { return status_; }
  // The request's headers that were asked for, and the paths that were asked for but that the
  // request lacks.
  std::vector<std::string> read() const { return {read_.begin(), read_.end()}; }
  std::vector<std::string> absent() const { return {absent_.begin(), absent_.end()}; }
  // Whether the compiler opened the source as a file, although it was given the text.
  bool reopened_source() const { return reopened_source_; }

 private:
  struct Entry {
    std::string text;
    ino_t inode;
  };

  // Gives null, and sets errno, if there is no such file.
  const Entry* Find(const char* asked);
  absl::StatusOr<std::string> Load(const std::string& path);

  const Toolchain& toolchain_;
  const int precompiled_;
  bool precompiled_exists_;
  const std::string source_;
  std::map<std::string, const File*> request_files_;
  // The streams that Open() returns read from these texts, so no entry is ever removed.
  std::map<std::string, Entry> loaded_;
  std::set<std::string> read_;
  std::set<std::string> absent_;
  bool reopened_source_ = false;
  absl::Status status_;
};

}  // namespace cubinet
