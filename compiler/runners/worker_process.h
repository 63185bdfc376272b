#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/sandbox/fork_gate.h"
#include "compiler/workers/wire.h"
#include "core/base/fd.h"
#include "core/base/mutex.h"

namespace cubinet {

// A worker that has started only forks and reaps, which takes milliseconds.
inline constexpr std::chrono::seconds kWorkerPatience{10};
inline constexpr int kWorkerPatienceMilliseconds = kWorkerPatience / std::chrono::milliseconds(1);

// A confined process that waits for one job. Destroying this kills it.
struct JobProcess {
  pid_t pid = 0;
  Fd channel;
  // Becomes readable when the process has ended.
  Fd status;
  // Null unless it may fork.
  std::shared_ptr<ForkGate> gate;
};

// A running worker program, with one job process forked ahead of need. Thread-safe.
class WorkerProcess {
 public:
  static absl::StatusOr<std::shared_ptr<WorkerProcess>> Start(std::vector<std::string> arguments);
  ~WorkerProcess();

  const Greeting& greeting() const { return greeting_; }
  // Differs for every worker that this program starts.
  uint64_t generation() const { return generation_; }
  bool Alive() const;
  // Kills it, and its jobs with it, since it has not answered in time.
  absl::Status GiveUp();
  bool was_given_up() const { return given_up_; }
  // A dying process closes its sockets one by one, so a job may learn of its end before Alive().
  void NoteEnded() { has_ended_ = true; }
  bool has_lost_jobs() const { return given_up_ || has_ended_; }

  absl::StatusOr<JobProcess> TakeJobProcess();
  // One that may fork, where the system allows that. None of these is made ahead of need.
  absl::StatusOr<JobProcess> StartGatedProcess();
  // Has the worker watch over a fork of such a process. The result has no channel and no gate.
  absl::StatusOr<JobProcess> Adopt(pid_t pid);
  // Has the next job process forked, without waiting for it.
  void PrepareSpare();

 private:
  WorkerProcess(pid_t pid, Fd control);
  absl::StatusOr<JobProcess> OrderFork(const char* kind);
  absl::StatusOr<JobProcess> AwaitFork(JobProcess process);

  const pid_t pid_;
  const Fd control_;
  const uint64_t generation_;
  Greeting greeting_;
  std::atomic<bool> given_up_ = false;
  std::atomic<bool> has_ended_ = false;
  Mutex mutex_;
  std::optional<JobProcess> spare_ ABSL_GUARDED_BY(mutex_);
};

// Whether `fd` has something to read, or was closed, within the time.
bool WaitUntilReadable(int fd, int milliseconds);

}  // namespace cubinet
