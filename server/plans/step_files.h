#pragma once

#include <optional>
#include <set>
#include <string>

#include "cache/cache.h"
#include "compiler/runners/own_files.h"
#include "cubinet/stored/plans.pb.h"
#include "server/plans/sealed_files.h"
#include "server/plans/step_store.h"
#include "server/plans/surroundings.h"

namespace cubinet {

// The file system of one running step: its temporaries, what it has written, and behind those the
// plan's view of the client's disk. It notes each look at the last.
class StepFiles {
 public:
  // All must outlive this.
  StepFiles(const ReadyStep& ready, Cache& cache, SealedFiles& headers);

  absl::Status AddInput(const std::string& path, const Digest& digest);
  // For a file that the step has written through another than Answer().
  void AddWritten(const std::string& name, Fd content);

  // NotFound if the cache has lost a file's content.
  absl::StatusOr<StepReply> Answer(StepCall call, const std::string& name);

  // These are for when the step has ended. Nothing if it has not written that file.
  absl::StatusOr<std::optional<std::string>> TakeOutput(const std::string& path);
  // Once its outputs are taken: what it did that the client would miss. Empty for nothing.
  std::string Inexactness() const;
  // Only messages depend on the locale, so a result without any can serve every locale.
  stored::StepTrace Trace(bool with_locale) const;

 private:
  absl::StatusOr<StepReply> AnswerFromPlan(StepCall call, const std::string& name);
  absl::StatusOr<StepReply> RandomBytes();
  absl::StatusOr<Surroundings::Answer> Ask(v1::Lookup::Kind kind, const std::string& name);

  const v1::Plan& plan_;
  Surroundings surroundings_;
  Cache& cache_;
  SealedFiles& headers_;
  const bool is_host_;
  const bool gets_seed_;
  OwnFiles own_;
  // In order, each with whether it found something.
  std::vector<std::pair<v1::Lookup, bool>> lookups_;
  std::set<std::pair<v1::Lookup::Kind, std::string>> asked_;
  size_t asked_bytes_ = 0;
  std::string unsupported_;
};

}  // namespace cubinet
