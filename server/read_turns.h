#pragma once

#include <chrono>
#include <functional>
#include <list>

#include "absl/status/status.h"
#include "core/base/mutex.h"

namespace cubinet {

// Lets callers who need no token have their requests read only a few at a time. gRPC buffers little
// of a message until it is asked to read it, so a flood of large ones takes bounded memory, however
// busy the cores are. Thread-safe.
class ReadTurns {
 public:
  // Runs `read` in its turn. `cancel` is called if that takes long while others wait.
  absl::Status Read(const std::function<absl::Status()>& read, const std::function<void()>& cancel);

 private:
  struct Turn {
    std::chrono::steady_clock::time_point start;
    const std::function<void()>& cancel;
  };

  Mutex mutex_;
  CondVar ended_;
  // Oldest first.
  std::list<Turn> turns_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
