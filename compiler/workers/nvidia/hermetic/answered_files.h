#pragma once

#include <sys/stat.h>

#include <cstdio>

namespace cubinet {

// Answers the C library's file calls (see interpose.cc) for as long as it lives. A process may have
// only one at a time.
class AnsweredFiles {
 public:
  AnsweredFiles() { current = this; }
  virtual ~AnsweredFiles() { current = nullptr; }
  AnsweredFiles(const AnsweredFiles&) = delete;
  AnsweredFiles& operator=(const AnsweredFiles&) = delete;

  // Null while there is none.
  static AnsweredFiles* Current() { return current; }

  // These act as fopen() and stat(). A path that names no file of the job fails with ENOENT.
  virtual FILE* Open(const char* path, const char* mode) = 0;
  virtual int Stat(const char* path, struct stat* info) = 0;
  virtual const char* WorkingDirectory() const = 0;

 private:
  static inline AnsweredFiles* current = nullptr;
};

}  // namespace cubinet
