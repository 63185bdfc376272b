#include "cache/aws/account.h"

#include <spdlog/spdlog.h>

#include "core/base/status.h"

namespace cubinet {
namespace {

using Login = AwsAccount::Login;

// Files with keys are rewritten while we run.
constexpr std::chrono::seconds kFileLifetime{10};
constexpr std::chrono::seconds kProcessLifetime = std::chrono::minutes(15);
constexpr std::chrono::seconds kMargin = std::chrono::minutes(5);
constexpr std::chrono::seconds kLeastPause{1};

std::chrono::seconds TimeToRenewal(const AwsCredentials& credentials) {
  const auto& expires = credentials.expires;
  if (!expires) return credentials.is_from_process ? kProcessLifetime : kFileLifetime;
  const auto left =
      std::chrono::floor<std::chrono::seconds>(*expires - std::chrono::system_clock::now());
  return std::max({left - kMargin, left / 2, kLeastPause});
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Login>> AwsAccount::LogIn() {
  CUBINET_ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::ReadChosen());
  if (!first_profile_) first_profile_ = profile;
  CUBINET_ASSIGN_OR_RETURN(AwsCredentials credentials, FindAwsCredentials(profile));
  return std::make_shared<const Login>(Login{*first_profile_, std::move(credentials)});
}

bool AwsAccount::IsUsable() const {
  if (!login_.ok()) return false;
  const auto& expires = (*login_)->credentials.expires;
  return !expires || std::chrono::system_clock::now() < *expires;
}

absl::StatusOr<std::shared_ptr<const Login>> AwsAccount::Get() {
  const MutexLock lock(mutex_);
  while (is_renewing_ && !IsUsable()) renewed_.Wait(mutex_);
  // The steady clock stands still while a machine sleeps, so expiry is looked at too.
  const Clock::time_point due = IsUsable() ? due_ : renewed_at_ + kLeastPause;
  if (is_renewing_ || Clock::now() < due) return login_;

  is_renewing_ = true;
  absl::StatusOr<std::shared_ptr<const Login>> fresh;
  {
    const MutexUnlock unlock(mutex_);
    fresh = LogIn();
  }
  is_renewing_ = false;
  renewed_.SignalAll();
  renewed_at_ = Clock::now();
  if (fresh.ok() || !IsUsable()) {
    login_ = fresh;
  } else {
    spdlog::warn("going on with the earlier credentials: {}",
                 std::string(fresh.status().message()));
  }
  due_ = renewed_at_ + (fresh.ok() ? TimeToRenewal((*fresh)->credentials) : kFileLifetime);
  return login_;
}

void AwsAccount::Discard(const std::shared_ptr<const Login>& login) {
  const MutexLock lock(mutex_);
  if (login_.ok() && *login_ == login) due_ = renewed_at_ + kLeastPause;
}

}  // namespace cubinet
