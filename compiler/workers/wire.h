#pragma once

// How a pool and a worker talk. The worker starts with a control socket at kControlFd and sends a
// Greeting. Each message from the pool then carries two sockets, and the worker forks a process
// that waits for a job on the second. On the first it sends that process's id and later its wait
// status; if the pool closes it, the process is killed. A message with a process id, and the first
// socket alone, has it do the same for the fork of a paused step.

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "compiler/job/step.h"
#include "core/base/fd.h"

namespace cubinet {

inline constexpr int kControlFd = 3;

// To the worker. A gated process first sends a message that has its ForkGate, if it got one.
inline constexpr const char* kForkMessage = "fork";
inline constexpr const char* kGatedForkMessage = "gated fork";
// To the process.
inline constexpr const char* kJobMessage = "job";
inline constexpr const char* kStepMessage = "step";

// The files in memory that make up a job message. Only NVRTC may get the last.
enum JobFile : uint8_t { kOrderFile, kLogFile, kOutputFile, kReportFile, kPrecompiledFile };
// A step has its stderr for the log and its stdout for the output. Then come these.
enum StepFile : uint8_t { kStepSocket = kReportFile, kFirstToolFile };
inline constexpr size_t kMaxToolFiles = 48;

// A job process exits with 0, or like NVIDIA's tools with 1 or 255 if it refuses its input.
inline constexpr int kExitRefused = 1;
inline constexpr int kExitWorkerFault = 70;

struct Message {
  std::string bytes;
  std::vector<Fd> files;
};

absl::StatusOr<std::pair<Fd, Fd>> CreateSocketPair();
// `bytes` is short and not empty.
absl::Status SendMessage(int socket, absl::string_view bytes, const std::vector<int>& files = {});
// Unavailable once the other end has closed.
absl::StatusOr<Message> ReceiveMessage(int socket);

// Has Linux note which process sends each message. ReceiveSender() gives that for the next one, and
// ends the noting. It is not positive if there is no message.
void NoteSenders(int socket);
pid_t ReceiveSender(int socket);

struct Greeting {
  std::string refusal;
  std::string sandbox;
  Digest libraries;
};

struct ProcessLimits {
  uint64_t address_space_bytes = 0;
  uint64_t output_bytes = 0;
};

std::string EncodeGreeting(const Greeting& greeting);
absl::StatusOr<Greeting> DecodeGreeting(const std::string& bytes);

// Reads the inputs that have no content yet. Decoded files have no digests.
absl::StatusOr<std::string> EncodeJob(const Job& job, const JobContext& context,
                                      const ProcessLimits& limits);
absl::StatusOr<std::pair<Job, ProcessLimits>> DecodeJob(const std::string& bytes);

// Without its files and its answers.
std::string EncodeStep(const StepJob& step, const ProcessLimits& limits);
absl::StatusOr<std::pair<StepJob, ProcessLimits>> DecodeStep(const std::string& bytes);

// All of a result but `accepted`, `ran` and `precompiled`.
std::string EncodeReport(const JobResult& result);
absl::StatusOr<JobResult> DecodeReport(const std::string& bytes);

}  // namespace cubinet
