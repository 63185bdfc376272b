#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/mutex.h"
#include "server/plans/step_store.h"

namespace cubinet {

// cicc waits for cudafe++ only to get the module id, and the host's compiler waits for cicc only to
// get the stubs. Most edits change neither, so those of a command's last run are good guesses.
// This keeps them in memory. Thread-safe.
class LastRuns {
 public:
  // Temporaries, by the paths under which steps read them.
  using Guesses = std::map<std::string, StepOutput>;

  // Nothing if no plan of that command, with the same placeholders, has succeeded.
  std::optional<Guesses> Find(const v1::Plan& plan) const;
  void Remember(const v1::Plan& plan, Guesses guesses);

 private:
  mutable Mutex mutex_;
  std::map<Digest, Guesses> by_command_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
