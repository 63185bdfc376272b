#include "server/stage_cache.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiler/stages/diagnostics.h"
#include "compiler/workers/wire.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr size_t kMaxTraces = 8;

Digest JobKey(absl::string_view kind, const Job& job, const JobContext& context,
              const StageCache::DigestOfFile& digest_of) {
  KeyBuilder key(kind);
  key.Add("stage", StageName(job.stage)).Add("revision", StageRevision(job.stage));
  key.Add("tools", RunsInLlvmWorker(job.stage) ? context.llvm : context.toolchain->id().digest);
  key.Add("argument", job.arguments).Add("name", job.names);
  for (const File& input : job.inputs) {
    key.Add("input", input.path)
        .Add("format", FormatName(input.format))
        .Add("content", digest_of(input));
  }
  return key.Finish();
}

// A trace is every path that was looked up, each ended by a NUL byte. The key takes in what this
// job has at each of them: a digest, or nothing.
Digest ResultKey(const Digest& job_key, const Job& job, absl::string_view trace,
                 const StageCache::DigestOfFile& digest_of) {
  KeyBuilder key("job-result/1");
  key.Add("job", job_key);
  for (const absl::string_view path : absl::StrSplit(trace, '\0', absl::SkipEmpty())) {
    const auto header = std::ranges::lower_bound(job.headers, path, std::less(), &File::path);
    key.Add("path", path);
    if (header != job.headers.end() && header->path == path) key.Add("content", digest_of(*header));
  }
  return key.Finish();
}

std::string TraceOf(const JobResult& result) {
  std::string trace;
  for (const auto* paths : {&result.headers_read, &result.headers_absent}) {
    for (const std::string& path : *paths) trace.append(path).push_back('\0');
  }
  return trace;
}

// The record under a job's key lists the digests of its traces, newest first.
std::vector<std::string> TraceDigests(const std::optional<std::string>& record) {
  return absl::StrSplit(record.value_or(""), ' ', absl::SkipEmpty());
}

std::optional<std::string> ContentByHex(Cache& cache, absl::string_view hex) {
  return cache.GetContent(Digest::FromHex(hex).value_or(Digest()));
}

}  // namespace

std::optional<JobResult> StageCache::Find(const Digest& key, const Job& job,
                                          const DigestOfFile& digest_of) {
  for (const std::string& digest : TraceDigests(cache_.GetRecord(key))) {
    const std::optional<std::string> trace = ContentByHex(cache_, digest);
    const auto record =
        trace ? cache_.GetRecord(ResultKey(key, job, *trace, digest_of)) : std::nullopt;
    if (!record) continue;
    absl::StatusOr<JobResult> result = DecodeReport(*record);
    auto output = result.ok() ? ContentByHex(cache_, result->output) : std::nullopt;
    if (!output) continue;
    result->accepted = true;
    result->output = *std::move(output);
    return *std::move(result);
  }
  return std::nullopt;
}

void StageCache::Remember(const Digest& key, const Job& job, const DigestOfFile& digest_of,
                          JobResult result) {
  // The record holds the output's digest in place of the output.
  const Digest output = Digest::Of(result.output);
  cache_.PutContent(output, std::exchange(result.output, output.Hex()));
  const std::string trace = TraceOf(result);
  const Digest trace_digest = Digest::Of(trace);
  cache_.PutContent(trace_digest, trace);
  cache_.PutRecord(ResultKey(key, job, trace, digest_of), EncodeReport(result));

  const std::scoped_lock lock(traces_mutex_);
  std::vector<std::string> digests = TraceDigests(cache_.store().GetRecord(key));
  std::erase(digests, trace_digest.Hex());
  digests.insert(digests.begin(), trace_digest.Hex());
  digests.resize(std::min(digests.size(), kMaxTraces));
  cache_.PutRecord(key, absl::StrJoin(digests, " "));
}

absl::StatusOr<JobResult> StageCache::Run(const Job& job, const JobContext& context) {
  if (context.cache_use == CacheUse::kNever) return next_.Run(job, context);
  const DigestOfFile exact = &File::digest;
  const DigestOfFile of_code = [&](const File& file) { return code_digests_.Of(file, context); };
  const Digest key = JobKey("job/1", job, context, exact);
  const bool by_code = CodeDigests::Suit(job);
  const Digest code_key = by_code ? JobKey("job-code/1", job, context, of_code) : Digest();
  std::optional<JobResult> cached = by_code ? Find(code_key, job, of_code) : std::nullopt;
  if (!cached) cached = Find(key, job, exact);
  if (cached) {
    ++hits_;
    return *std::move(cached);
  }
  if (context.cache_use == CacheUse::kOnly) return absl::NotFoundError("");
  absl::StatusOr<JobResult> result = next_.Run(job, context);
  if (!result.ok() || !result->accepted) return result;
  const bool quiet = by_code && ParseToolLog(result->log, "").empty();
  Remember(quiet ? code_key : key, job, quiet ? of_code : exact, *result);
  return result;
}

}  // namespace cubinet
