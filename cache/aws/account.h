#pragma once

#include <chrono>
#include <memory>

#include "cache/aws/credentials.h"
#include "core/base/mutex.h"

namespace cubinet {

// Keeps the profile and its credentials up to date. One caller renews them before they expire,
// while the others go on with the old ones. Thread-safe.
class AwsAccount {
 public:
  struct Login {
    AwsProfile profile;
    AwsCredentials credentials;
  };

  absl::StatusOr<std::shared_ptr<const Login>> Get();
  // The service has said that those credentials have expired.
  void Discard(const std::shared_ptr<const Login>& login);

 private:
  using Clock = std::chrono::steady_clock;

  bool IsUsable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  CondVar renewed_;
  absl::StatusOr<std::shared_ptr<const Login>> login_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point due_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point renewed_at_ ABSL_GUARDED_BY(mutex_) = Clock::time_point::min();
  bool is_renewing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cubinet
