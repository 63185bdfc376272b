#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "compiler/engine.h"
#include "server/fleet/conversation.h"
#include "server/plans/step_runner.h"

namespace cubinet {

// Runs other nodes' jobs and steps on cores that would be idle. What it gets and makes goes into
// this node's store alone, where it saves the next transfer. Thread-safe.
class WorkTaker {
 public:
  // All must outlive this.
  WorkTaker(Engine& engine, StepRunner& steps, Cache& cache)
      : engine_(engine), steps_(steps), cache_(cache) {}

  // One call, of a caller who has shown that it is a node.
  absl::Status Serve(const Conversation& sender, std::function<bool()> cancelled);

  uint64_t taken() const { return taken_; }

 private:
  struct Answer {
    void AddOutput(const Digest& digest, std::string content);

    fleet::v1::Outcome outcome;
    std::vector<std::string> outputs;
  };

  absl::Status RunJob(const Conversation& sender, const fleet::v1::Job& message, JobContext context,
                      Answer& answer);
  absl::Status RunStep(const Conversation& sender, const fleet::v1::Step& message,
                       const JobContext& context, Answer& answer);
  absl::Status FetchLacking(const Conversation& sender, std::vector<Digest> digests);

  Engine& engine_;
  StepRunner& steps_;
  Cache& cache_;
  std::atomic<uint64_t> taken_ = 0;
};

}  // namespace cubinet
