#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "core/types/claims.h"
#include "cubinet/stored/plans.pb.h"
#include "plan/file_tree.h"

namespace cubinet {

using StepOutput = stored::StepRecord::Output;

// A step of a plan, once its inputs are there.
struct ReadyStep {
  // The key covers all that the step starts with, but not what it then looks up. Without
  // `exact_lines`, preprocessed inputs count by their code alone, if the step allows that.
  Digest Key(bool exact_lines) const;

  const v1::Plan& plan;
  PlanTree& tree;
  const v1::Plan::Step& step;
  // One for each of the step's.
  std::vector<StepOutput> inputs;
};

struct DoneStep {
  bool has_messages() const {
    return !record.outcome().out().empty() || !record.outcome().err().empty();
  }

  stored::StepRecord record;
  stored::StepTrace trace;
};

// The results of steps in the cache. A step's key leads to the traces of its recent runs, and a
// result is stored under that key together with its trace and the answers to it. Thread-safe.
class StepStore {
 public:
  explicit StepStore(Cache& cache) : cache_(cache) {}

  std::optional<DoneStep> Find(const ReadyStep& ready, bool exact_lines);
  void Put(const ReadyStep& ready, const DoneStep& done);
  bool HasOutputs(const DoneStep& done);

  // Lets plans that reach one step at the same time run it once. See Claims.
  std::shared_ptr<const void> ClaimOrAwait(const ReadyStep& ready,
                                           const std::function<bool()>& cancelled);

  // The paths at which earlier runs of the step found something, and at which its plan has nothing.
  std::vector<std::string> Hints(const ReadyStep& ready);

 private:
  std::optional<DoneStep> FindUnder(const Digest& key, const ReadyStep& ready);
  void PutUnder(const Digest& key, const ReadyStep& ready, const DoneStep& done);
  std::optional<stored::StepTrace> ReadTrace(absl::string_view digest);

  Cache& cache_;
  // Held while a list of traces is read, changed and written back.
  Mutex traces_mutex_;
  Claims claims_;
};

}  // namespace cubinet
