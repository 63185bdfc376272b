#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/job/job.h"
#include "compiler/job/virtual_paths.h"

namespace cubinet {

// Answers the C library's file calls (see interpose.cc) from construction on, and notes which of
// the request's paths were asked for. One for each process.
class VirtualFiles {
 public:
  // kPrecompiledPath stands for the descriptor `precompiled`.
  VirtualFiles(const Toolchain& toolchain, const Job& job, int precompiled);
  ~VirtualFiles();
  VirtualFiles(const VirtualFiles&) = delete;
  VirtualFiles& operator=(const VirtualFiles&) = delete;

  // Null while there is none.
  static VirtualFiles* Current();

  // Both fail with ENOENT.
  FILE* Open(const char* path, const char* mode);
  int Stat(const char* path, struct stat* info);

  // The first file that could not be given to the compiler. That makes its verdict void.
  const absl::Status& status() const { return status_; }
  std::vector<std::string> read() const { return {read_.begin(), read_.end()}; }
  std::vector<std::string> absent() const { return {absent_.begin(), absent_.end()}; }
  bool reopened_source() const { return reopened_source_; }

 private:
  struct Entry {
    std::string text;
    ino_t number;
  };

  const Entry* Find(const char* asked);
  absl::StatusOr<std::string> Load(const std::string& path);

  const Toolchain& toolchain_;
  const int precompiled_;
  bool precompiled_exists_;
  const std::string source_;
  std::map<std::string, const File*> request_files_;
  std::map<std::string, Entry> loaded_;
  std::set<std::string> read_;
  std::set<std::string> absent_;
  bool reopened_source_ = false;
  absl::Status status_;
};

}  // namespace cubinet
