#include "server/plans/step_store.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/types/key_builder.h"
#include "plan/terms.h"
#include "server/plans/surroundings.h"

namespace cubinet {
namespace {

// Raise it when a change to how steps are run can change their results.
constexpr uint64_t kStepRevision = 2;
constexpr size_t kMaxTraces = 16;

// The record under a step's key holds the digests of its traces, newest first.
std::vector<std::string> TraceDigests(const std::optional<std::string>& record) {
  return absl::StrSplit(record.value_or(""), absl::ByLength(Digest::kSize), absl::SkipEmpty());
}

Digest ResultKey(const Digest& step_key, absl::string_view trace_digest,
                 const stored::StepTrace& trace, const ReadyStep& ready) {
  KeyBuilder key("step-result/1");
  key.Add("step", step_key).Add("trace", trace_digest);
  Surroundings surroundings(ready.plan, ready.tree);
  for (const v1::Lookup& lookup : trace.lookups()) key.Add("answer", surroundings.Describe(lookup));
  return key.Finish();
}

}  // namespace

Digest ReadyStep::Key(bool exact_lines) const {
  KeyBuilder key("step/1");
  key.Add("revision", kStepRevision).Add("folder", plan.folder());
  key.Add("tool", ToolDescription(ToolOf(plan, step)));
  key.Add("preprocesses", step.preprocesses()).Add("part", step.fatbin_part());
  for (const std::string& argument : step.arguments()) key.Add("argument", argument);
  for (const v1::Plan::Temporary& output : step.outputs()) key.Add("output", output.path());
  for (int i = 0; i < step.inputs_size(); ++i) {
    key.Add("input", step.inputs(i).path());
    if (!exact_lines && step.ignores_line_numbers() && !inputs[i].code_digest().empty()) {
      key.Add("code", inputs[i].code_digest());
    } else {
      key.Add("content", inputs[i].digest());
    }
  }
  return key.Finish();
}

std::optional<stored::StepTrace> StepStore::ReadTrace(absl::string_view digest) {
  const std::optional<std::string> bytes = cache_.GetContent(DigestFromBytes(digest));
  stored::StepTrace trace;
  if (!bytes || !trace.ParseFromString(*bytes)) return std::nullopt;
  return trace;
}

std::optional<DoneStep> StepStore::FindUnder(const Digest& key, const ReadyStep& ready) {
  for (const std::string& digest : TraceDigests(cache_.GetRecord(key))) {
    std::optional<stored::StepTrace> trace = ReadTrace(digest);
    if (!trace) continue;
    const auto record = cache_.GetRecord(ResultKey(key, digest, *trace, ready));
    DoneStep done{.trace = *std::move(trace)};
    if (record && done.record.ParseFromString(*record)) return done;
  }
  return std::nullopt;
}

std::optional<DoneStep> StepStore::Find(const ReadyStep& ready, bool exact_lines) {
  const Digest exact = ready.Key(/*exact_lines=*/true);
  const Digest loose = ready.Key(exact_lines);
  std::optional<DoneStep> done = FindUnder(exact, ready);
  return done || loose == exact ? done : FindUnder(loose, ready);
}

void StepStore::PutUnder(const Digest& key, const ReadyStep& ready, const DoneStep& done) {
  const std::string trace = done.trace.SerializeAsString();
  const Digest digest = Digest::Of(trace);
  cache_.PutContent(digest, trace);
  cache_.PutRecord(ResultKey(key, digest.bytes(), done.trace, ready),
                   done.record.SerializeAsString());

  const MutexLock lock(traces_mutex_);
  std::vector<std::string> digests = TraceDigests(cache_.store().GetRecord(key));
  std::erase(digests, digest.bytes());
  digests.emplace(digests.begin(), digest.bytes());
  digests.resize(std::min(digests.size(), kMaxTraces));
  cache_.PutHint(key, absl::StrJoin(digests, ""));
}

void StepStore::Put(const ReadyStep& ready, const DoneStep& done) {
  const Digest exact = ready.Key(/*exact_lines=*/true);
  const Digest loose = ready.Key(/*exact_lines=*/false);
  PutUnder(exact, ready, done);
  // A message names its line.
  if (loose != exact && !done.has_messages()) PutUnder(loose, ready, done);
}

bool StepStore::HasOutputs(const DoneStep& done) {
  std::vector<Digest> digests;
  for (const StepOutput& output : done.record.outputs()) {
    if (!output.digest().empty()) digests.push_back(DigestFromBytes(output.digest()));
  }
  return cache_.Missing(std::move(digests)).empty();
}

std::shared_ptr<const void> StepStore::ClaimOrAwait(const ReadyStep& ready,
                                                    const std::function<bool()>& cancelled) {
  return claims_.ClaimOrAwait(ready.Key(/*exact_lines=*/true), cancelled);
}

std::vector<std::string> StepStore::Hints(const ReadyStep& ready) {
  std::set<std::string> paths;
  for (const std::string& digest :
       TraceDigests(cache_.GetRecord(ready.Key(/*exact_lines=*/true)))) {
    const stored::StepTrace trace = ReadTrace(digest).value_or(stored::StepTrace());
    for (const uint32_t index : trace.found()) {
      const std::string& path = trace.lookups(static_cast<int>(index)).name();
      if (ready.tree.Follow(path) == nullptr) paths.insert(path);
    }
  }
  return {paths.begin(), paths.end()};
}

}  // namespace cubinet
