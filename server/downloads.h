#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "cubinet/digest.h"
#include "server/transfers.h"

namespace cubinet {

// The content that is being sent. All who fetch one digest at a time share one copy. Thread-safe.
class Downloads {
 public:
  // `transfers` must outlive this.
  explicit Downloads(Transfers& transfers) : transfers_(transfers) {}

  absl::StatusOr<std::shared_ptr<const std::string>> Open(
      const Digest& digest, const std::function<absl::StatusOr<std::string>()>& read);

 private:
  struct Copy;

  std::shared_ptr<Copy> CopyFor(const Digest& digest);

  Transfers& transfers_;
  Mutex mutex_;
  std::map<Digest, std::weak_ptr<Copy>> copies_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
