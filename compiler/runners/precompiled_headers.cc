#include "compiler/runners/precompiled_headers.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "absl/strings/match.h"
#include "compiler/stages/diagnostics.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/cpp_source.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr int kSightingsBeforeBuild = 3;
constexpr int kComingBeforeBuild = 5;
// Below this, loading a precompiled header takes about as long as reading the headers does.
constexpr std::chrono::milliseconds kSlowJob{250};
constexpr size_t kMaxEntries = 1024;

Digest KeyOf(const Job& job, const std::string& prefix, const JobContext& context) {
  KeyBuilder key("precompiled-header/1");
  key.Add("toolchain", context.toolchain->id().digest).Add("argument", job.arguments);
  // Only line info and __FILE__ can carry the source's name out of the precompiled part.
  const bool named = job.traits.has_line_info || job.traits.macros_name_source ||
                     absl::StrContains(prefix, "_FILE__");
  const std::string& path = job.inputs[0].path;
  key.Add("place", named ? path : ParentOf(path)).Add("prefix", prefix);
  for (const File& header : job.headers)
    key.Add("header", header.path).Add("content", header.digest);
  return key.Finish();
}

void Merge(const std::vector<std::string>& from, std::vector<std::string>& into) {
  std::set<std::string> all(from.begin(), from.end());
  all.insert(into.begin(), into.end());
  into.assign(all.begin(), all.end());
}

}  // namespace

std::string PrecompiledHeaders::PrefixOf(const Job& job, const JobContext& context) const {
  if (job.stage != Stage::kNvrtc || budget_ == 0 || context.cache_use == CacheUse::kNever)
    return "";
  return IncludePrefix(CleanText("", *job.inputs[0].content).value_or(""));
}

absl::StatusOr<JobResult> PrecompiledHeaders::QueueCounter::Run(const Job& job,
                                                                const JobContext& context) {
  const std::string prefix = headers_.PrefixOf(job, context);
  if (prefix.empty()) return queue_.Run(job, context);
  const Digest key = KeyOf(job, prefix, context);
  headers_.CountComing(key, +1);
  absl::StatusOr<JobResult> result = queue_.Run(job, context);
  headers_.CountComing(key, -1);
  return result;
}

void PrecompiledHeaders::CountComing(const Digest& key, int change) {
  const MutexLock lock(mutex_);
  coming_[key] += change;
  if (coming_[key] == 0) coming_.erase(key);
}

absl::StatusOr<JobResult> PrecompiledHeaders::Run(const Job& job, const JobContext& context) {
  const std::string prefix = PrefixOf(job, context);
  if (prefix.empty()) return next_.Run(job, context);
  const Digest key = KeyOf(job, prefix, context);

  if (const std::shared_ptr<const JobResult> built = FindOrBuild(key, job, prefix, context)) {
    Job fast = job;
    fast.precompiled = built->precompiled;
    absl::StatusOr<JobResult> result = next_.Run(fast, context);
    const MutexLock lock(mutex_);
    if (result.ok() && result->accepted && result->used_precompiled) {
      ++used_;
      Merge(built->headers_read, result->headers_read);
      Merge(built->headers_absent, result->headers_absent);
      return result;
    }
    // Every failure is run again the plain way, so that its verdict never rests on this shortcut.
    if (result.ok() ? !result->used_precompiled : !context.cancelled()) entries_.erase(key);
  }

  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<JobResult> result = next_.Run(job, context);
  if (result.ok() && result->accepted && std::chrono::steady_clock::now() - start > kSlowJob) {
    const MutexLock lock(mutex_);
    entries_[key].slow = true;
  }
  return result;
}

std::shared_ptr<const JobResult> PrecompiledHeaders::FindOrBuild(const Digest& key, const Job& job,
                                                                 const std::string& prefix,
                                                                 const JobContext& context) {
  {
    const MutexLock lock(mutex_);
    Evict();
    Entry& entry = entries_[key];
    entry.last_use = ++clock_;
    ++entry.sightings;
    const bool due = entry.sightings >= kSightingsBeforeBuild && entry.slow;
    const bool many = coming_.contains(key) && coming_[key] >= kComingBeforeBuild && !entry.quick;
    if (entry.claimed || !(due || many)) return entry.built;
    entry.claimed = true;
  }
  // Made from the prefix alone, so that nothing else in one source can reach the jobs of another.
  Job build = job;
  build.inputs = {File::FromContent(job.inputs[0].path, prefix)};
  build.names.clear();
  build.precompile = true;
  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<JobResult> result = next_.Run(build, context);
  const bool slow = std::chrono::steady_clock::now() - start > 2 * kSlowJob;

  const MutexLock lock(mutex_);
  Entry& entry = entries_[key];
  entry.claimed = !context.cancelled() || result.ok();
  if (!result.ok() || !result->accepted || !ParseToolLog(result->log, "").empty() ||
      result->precompiled->size > budget_) {
    return nullptr;
  }
  if (!slow && !entry.slow) {
    entry.quick = true;
    entry.claimed = false;
    return nullptr;
  }
  ++built_;
  entry.last_use = ++clock_;
  const auto built = std::make_shared<const JobResult>(*std::move(result));
  entry.built = built;
  Evict();
  return built;
}

void PrecompiledHeaders::Evict() {
  std::vector<std::pair<uint64_t, Digest>> newest_first;
  newest_first.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) newest_first.emplace_back(entry.last_use, key);
  std::ranges::sort(newest_first, std::greater());
  uint64_t bytes = 0;
  size_t count = 0;
  for (const auto& [last_use, key] : newest_first) {
    const auto& built = entries_[key].built;
    if (built) bytes += built->precompiled->size;
    if (++count > kMaxEntries || (built && bytes > budget_)) entries_.erase(key);
  }
}

PrecompiledHeaders::Counts PrecompiledHeaders::counts() const {
  const MutexLock lock(mutex_);
  Counts counts{.built = built_, .used = used_};
  for (const auto& [key, entry] : entries_) {
    if (entry.built) counts.bytes += entry.built->precompiled->size;
  }
  return counts;
}

}  // namespace cubinet
