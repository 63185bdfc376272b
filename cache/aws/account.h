#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "cache/aws/credentials.h"
#include "core/base/mutex.h"

namespace cubinet {

// Keeps the profile's credentials up to date. One caller renews them before they expire,
// while the others go on with the old ones. Thread-safe.
class AwsAccount {
 public:
  struct Login {
    // As it was first read. A file that is being rewritten must not send objects to another host.
    AwsProfile profile;
    AwsCredentials credentials;
  };

  absl::StatusOr<std::shared_ptr<const Login>> Get();
  // The service has said that those credentials have expired.
  void Discard(const std::shared_ptr<const Login>& login);

 private:
  using Clock = std::chrono::steady_clock;

  // Only the caller that renews runs this, and so only it uses `first_profile_`.
  absl::StatusOr<std::shared_ptr<const Login>> LogIn();
  bool IsUsable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::optional<AwsProfile> first_profile_;
  Mutex mutex_;
  CondVar renewed_;
  absl::StatusOr<std::shared_ptr<const Login>> login_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point due_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point renewed_at_ ABSL_GUARDED_BY(mutex_) = Clock::time_point::min();
  bool is_renewing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cubinet
