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
  key.Add("stage", StageName(job.stage)).Add("revision", RowOf(job.stage).revision);
  key.Add("tools", RowOf(job.stage).in_llvm_worker ? context.llvm : context.toolchain->id().digest);
  key.Add("argument", job.arguments).Add("name", job.names);
  for (const std::string& name : job.named_outputs) key.Add("output", name);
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

// An urgent job must not wait for one that stands further back in the queue.
Digest ClaimKey(const Digest& job_key, const Job& job, const JobContext& context) {
  KeyBuilder key("job-claim/1");
  key.Add("job", job_key).Add("priority", static_cast<uint64_t>(context.priority()));
  for (const File& header : job.headers)
    key.Add("header", header.path).Add("content", header.digest);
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

// A record holds the digest of each output in its place, so that equal outputs are stored once.
std::vector<std::string*> OutputsOf(JobResult& result) {
  std::vector<std::string*> outputs = {&result.output};
  for (auto& [name, content] : result.named_outputs) outputs.push_back(&content);
  return outputs;
}

// Empty if the record is damaged, or one of its outputs has been evicted.
std::optional<JobResult> ReadResult(Cache& cache, const std::string& record) {
  absl::StatusOr<JobResult> result = DecodeReport(record);
  if (!result.ok()) return std::nullopt;
  for (std::string* output : OutputsOf(*result)) {
    std::optional<std::string> content = ContentByHex(cache, *output);
    if (!content) return std::nullopt;
    *output = *std::move(content);
  }
  result->accepted = true;
  return *std::move(result);
}

}  // namespace

std::optional<JobResult> StageCache::Find(const Digest& key, const Job& job,
                                          const DigestOfFile& digest_of) {
  for (const std::string& digest : TraceDigests(cache_.GetRecord(key))) {
    const std::optional<std::string> trace = ContentByHex(cache_, digest);
    const auto record =
        trace ? cache_.GetRecord(ResultKey(key, job, *trace, digest_of)) : std::nullopt;
    if (!record) continue;
    if (std::optional<JobResult> result = ReadResult(cache_, *record)) return result;
  }
  return std::nullopt;
}

void StageCache::Remember(const Digest& key, const Job& job, const DigestOfFile& digest_of,
                          JobResult result) {
  for (std::string* output : OutputsOf(result)) {
    const Digest digest = Digest::Of(*output);
    cache_.PutContent(digest, *output);
    *output = digest.Hex();
  }
  const std::string trace = TraceOf(result);
  const Digest trace_digest = Digest::Of(trace);
  cache_.PutContent(trace_digest, trace);
  cache_.PutRecord(ResultKey(key, job, trace, digest_of), EncodeReport(result));

  const MutexLock lock(traces_mutex_);
  std::vector<std::string> digests = TraceDigests(cache_.store().GetRecord(key));
  std::erase(digests, trace_digest.Hex());
  digests.insert(digests.begin(), trace_digest.Hex());
  digests.resize(std::min(digests.size(), kMaxTraces));
  cache_.PutHint(key, absl::StrJoin(digests, " "));
}

absl::StatusOr<JobResult> StageCache::Run(const Job& job, const JobContext& context) {
  if (context.cache_use == CacheUse::kNever) return next_.Run(job, context);
  const DigestOfFile exact = &File::digest;
  const DigestOfFile of_code = [&](const File& file) { return code_digests_.Of(file, context); };
  const Digest key = JobKey("job/1", job, context, exact);
  const bool by_code = CodeDigests::Suit(job);
  const Digest code_key = by_code ? JobKey("job-code/1", job, context, of_code) : Digest();
  const auto find = [&] {
    std::optional<JobResult> found = by_code ? Find(code_key, job, of_code) : std::nullopt;
    return found ? found : Find(key, job, exact);
  };
  std::optional<JobResult> cached = find();
  if (!cached && context.cache_use == CacheUse::kOnly) return absl::NotFoundError("");
  std::shared_ptr<const void> claim;
  if (!cached) {
    claim = claims_.ClaimOrAwait(ClaimKey(key, job, context), context.cancelled);
    cached = find();
  }
  if (cached) {
    ++hits_;
    return *std::move(cached);
  }
  absl::StatusOr<JobResult> result = next_.Run(job, context);
  if (!result.ok() || !result->accepted) return result;
  // A diagnostic quotes its line, comment and all, so such a result is valid for the exact text
  // only.
  const bool quiet = by_code && ParseToolLog(result->log, "").empty();
  Remember(quiet ? code_key : key, job, quiet ? of_code : exact, *result);
  return result;
}

}  // namespace cubinet
