#pragma once

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "client/disk_cache/client_cache.h"
#include "core/base/mutex.h"
#include "core/request/catalog.h"
#include "core/types/entry_name.h"
#include "cubinet/client.h"
#include "proto/explanation.h"

namespace cubinet {

class Stub;

namespace v1 {
class RunPlanRequest;
class RunPlanResponse;
}  // namespace v1

// A pause that suits callers who can do without the server.
inline constexpr std::chrono::seconds kOutagePause{30};

// The server's calls, tried again while it is unavailable. gRPC starts with the first. `route`
// keeps all the calls of one request on one node of a fleet. Thread-safe.
class RetryingStub {
 public:
  // `settings` must outlive this. After a call has timed out or found no server, calls fail at once
  // for the time of `pause`, also in other processes that pause and share the cache.
  explicit RetryingStub(const ClientSettings& settings, std::chrono::seconds pause = {})
      : settings_(settings), pause_(pause) {}

  ~RetryingStub();

  // "the server at HOST:PORT".
  std::string Name() const;
  // Why every call would fail at once, as it does offline or during a pause.
  absl::Status CheckMayAsk() const;
  // Forgets an earlier failure, for a caller who asks for another try.
  void EndPause();

  absl::StatusOr<Catalog> ListToolchains(bool identify_llvm);
  absl::StatusOr<ServerStats> GetStats();
  absl::StatusOr<uint64_t> Scrub();
  absl::StatusOr<std::string> Backup(const std::string& name);

  // These return an artifact whole and verified. Compile uploads the inputs that the server lacks.
  absl::StatusOr<Result> Compile(const Request& request, const Digest& route, bool rebuild);
  absl::StatusOr<Result> Lookup(const Request& request, const Digest& route);

  absl::StatusOr<v1::RunPlanResponse> RunPlan(const v1::RunPlanRequest& request,
                                              const Digest& route);

  absl::StatusOr<Explanation> Explain(const Request& request, const Digest& route);
  absl::StatusOr<Request> GetRequest(const Digest& key);

  absl::StatusOr<bool> HasContent(const Digest& digest, const Digest& route);
  // What a release needs goes under the route of its name.
  absl::Status Upload(const std::vector<File>& files, const Digest& route, bool all);
  absl::Status Pin(const Release& release, const std::vector<Digest>& code);
  absl::Status Unpin(const ReleaseName& name);
  absl::Status PutEntry(const OpaqueName& name, const File& content);
  // Verified.
  absl::StatusOr<std::string> GetEntry(const OpaqueName& name);
  absl::StatusOr<std::vector<EntryInfo>> ListEntries(const EntryFilter& filter);
  absl::Status RemoveEntry(const OpaqueName& name);
  absl::StatusOr<uint64_t> RemoveEntries(const EntryFilter& filter);
  absl::StatusOr<std::vector<Release>> ListReleases(const std::optional<ReleaseName>& only);

  // Verified. Resumes a download that stalls or breaks, for as long as that gains bytes.
  absl::StatusOr<std::string> Fetch(const Digest& digest, const Digest& route);

 private:
  using Clock = ClientCache::Clock;

  template <typename Call>
  auto WithRetries(Call call) -> decltype(call(std::declval<Stub&>()));
  template <typename Call>
  absl::StatusOr<Result> WithArtifact(const Digest& route, Call call);
  absl::StatusOr<std::shared_ptr<Stub>> Open();
  void Drop(const Stub* stub);
  bool AwaitsReturn();
  absl::Status StartPause(absl::Status failure);
  void RecordFailure(Clock::time_point when);

  const ClientSettings& settings_;
  const std::chrono::seconds pause_;
  // The cache has it too, unless that cannot be written.
  std::atomic<Clock::time_point> last_failure_ = Clock::time_point();
  Mutex mutex_;
  std::shared_ptr<Stub> stub_ ABSL_GUARDED_BY(mutex_);
  // Of the per-user server that the stub was opened to.
  std::string identity_path_ ABSL_GUARDED_BY(mutex_);
  std::string identity_stamp_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_answered_ = false;
  // The first failure since the last answer.
  std::atomic<Clock::time_point> silent_since_ = Clock::time_point();
};

}  // namespace cubinet
