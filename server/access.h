#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/access/grants.h"
#include "core/base/mutex.h"

namespace cubinet {

// Says who a caller is, and holds each to a rate. Thread-safe.
class Access {
 public:
  // With no file, whoever CallGuard lets in is an admin. A change to the file holds from the next
  // call on.
  static absl::StatusOr<std::unique_ptr<Access>> Open(std::string path, uint32_t calls_per_second);

  // `token` may be empty. `certificate_names` are those of a verified client certificate.
  absl::StatusOr<Grant> Admit(absl::string_view token,
                              const std::vector<std::string>& certificate_names);

  // Why the file as it is now is not in force; empty if it is.
  std::string Problem();

 private:
  using Clock = std::chrono::steady_clock;

  Access(std::string path, uint32_t calls_per_second)
      : path_(std::move(path)), calls_per_second_(calls_per_second) {}

  void Refresh() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Grant> Identify(absl::string_view token,
                                 const std::vector<std::string>& certificate_names)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  const uint32_t calls_per_second_;
  Mutex mutex_;
  std::string stamp_ ABSL_GUARDED_BY(mutex_);
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  std::vector<Grant> grants_ ABSL_GUARDED_BY(mutex_);
  // From which they were read.
  std::string good_text_ ABSL_GUARDED_BY(mutex_);
  // By name: when its calls so far would have ended, at the full rate.
  std::map<std::string, Clock::time_point> paid_until_ ABSL_GUARDED_BY(mutex_);
};

absl::Status CheckRole(const Grant& grant, Role needed);
absl::Status CheckMayChange(const Grant& grant, const std::string& space);

}  // namespace cubinet
