#pragma once

#include <map>

#include "compiler/job/job.h"
#include "core/base/mutex.h"

namespace cubinet {

// Digests of C++ files that most edits of a comment leave alone. Thread-safe.
class CodeDigests {
 public:
  // Whether what the job makes, its log apart, depends on its files only through these digests.
  static bool Suit(const Job& job);

  // The file's own digest where its content cannot be had.
  Digest Of(const File& file, const JobContext& context);

 private:
  Mutex mutex_;
  // By the file's own.
  std::map<Digest, Digest> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
