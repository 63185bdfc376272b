#pragma once

// Holds the process of a job or a step to its limits.

#include <chrono>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "compiler/runners/worker_process.h"

namespace cubinet {

struct JobLimits {
  // Those that the process sets for itself.
  ProcessLimits OfProcess() const;

  std::chrono::seconds time{600};
  // Resident memory.
  uint64_t memory_bytes = uint64_t{16} << 30;
  // Of the output, and of the log.
  uint64_t output_bytes = uint64_t{512} << 20;
  uint32_t niceness = 0;
};

// The time of one run of a tool starts when this is made. All that it is given must outlive it.
class Watch {
 public:
  Watch(WorkerProcess& worker, absl::string_view tool, const JobContext& context,
        const JobLimits& limits);

  // Gives the wait status once the process has ended, or nothing once `socket` is readable.
  // Internal if it passes a limit, and Cancelled if the context is.
  absl::StatusOr<std::optional<int>> AwaitEndOr(const JobProcess& process, int socket);

 private:
  using Clock = std::chrono::steady_clock;

  absl::Status CheckLimits(const JobProcess& process);

  WorkerProcess& worker_;
  const absl::string_view tool_;
  const JobContext& context_;
  const JobLimits& limits_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_check_ = start_;
  Clock::time_point last_seen_running_ = start_;
};

// Gives a process that waits for work its message and files.
absl::Status SendWork(const JobProcess& process, const char* message, const std::vector<int>& files,
                      const JobLimits& limits);

// Tells a refused input, which is no error here, from a crash (Internal).
absl::Status CheckEnding(int wait_status, absl::string_view tool, int last_refusal_status,
                         absl::string_view log, const JobLimits& limits);

absl::Status TooMuchOutput(absl::string_view tool, const JobLimits& limits);
absl::Status WroteNothing(absl::string_view tool);

// Without the libraries that jobs share, nor a precompiled header that is only mapped.
uint64_t ResidentBytes(pid_t pid);

}  // namespace cubinet
