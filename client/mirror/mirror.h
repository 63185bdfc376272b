#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"

namespace cubinet {

// A web server with the files that files.h describes. Thread-safe.
class Mirror {
 public:
  struct Limits {
    // How long it may be silent, and how long one download may take.
    std::chrono::seconds silence;
    std::chrono::seconds download;
    // How long it is left alone once it could not be reached, or has kept failing.
    std::chrono::seconds pause;
  };

  // `urls` has commas between them, and may be empty.
  static absl::StatusOr<std::vector<std::unique_ptr<Mirror>>> ParseList(absl::string_view urls,
                                                                        const Limits& limits);

  // Its URL without a password or a query, either of which may be secret.
  const std::string& name() const { return name_; }
  // For messages. What precedes an @ in the path may be a password with a slash in it, so it goes.
  std::string ShownName() const;

  // Resumes a download that breaks off. Nothing is verified. NotFound for an absent file, and
  // Unavailable for any other failure.
  absl::StatusOr<std::string> Download(const std::string& path);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Mirror(const Limits& limits) : limits_(limits) {}

  const Limits limits_;
  std::string name_;
  // A file's path goes between these two.
  std::string base_;
  std::string query_;
  Mutex mutex_;
  absl::Status outage_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point paused_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
