#include "client/rpc/retrying_stub.h"

#include <unistd.h>

#include <random>
#include <thread>

#include "client/rpc/deadline.h"
#include "client/rpc/local_server.h"
#include "client/rpc/stub.h"
#include "client/rpc/transport_errors.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "proto/retry_after.h"

namespace cubinet {
namespace {

constexpr int kAttempts = 5;
constexpr std::chrono::milliseconds kFirstBackOff{50};
constexpr std::chrono::milliseconds kDelayWhenShed{500};
// A build waits so long for a server that it has been using.
constexpr std::chrono::seconds kRestartTime{15};

// Callers who were refused together must not return together.
std::chrono::milliseconds Spread(std::chrono::milliseconds delay) {
  std::random_device random;
  return delay + std::chrono::milliseconds(random() % (delay.count() + 1));
}

absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& value) {
  return value.status();
}

// The process in which gRPC was started.
std::atomic<pid_t> grpc_owner = 0;

bool IsChildOfGrpcUser() { return grpc_owner != 0 && grpc_owner != getpid(); }

}  // namespace

RetryingStub::~RetryingStub() {
  // Closing it would wait for threads that only the parent has.
  if (IsChildOfGrpcUser()) static_cast<void>(new (std::nothrow) std::shared_ptr(stub_));
}

std::string RetryingStub::Name() const {
  return settings_.server.empty() ? "the per-user server (CUBINET_SERVER is not set)"
                                  : "the server at " + settings_.server;
}

absl::StatusOr<std::shared_ptr<Stub>> RetryingStub::Open() {
  const MutexLock lock(mutex_);
  // gRPC would reconnect by itself, also to the server of another installation.
  if (!identity_path_.empty() && FileStamp(identity_path_) != identity_stamp_) stub_ = nullptr;
  if (stub_ == nullptr) {
    ServerAddress address;
    if (settings_.server.empty()) {
      const LocalServer server(settings_.cache_dir);
      // Those who can do without the server do not wait long for their turn.
      CUBINET_ASSIGN_OR_RETURN(
          address.socket,
          server.Connect(pause_.count() == 0 ? settings_.timeout : settings_.idle_timeout));
      identity_path_ = server.IdentityPath();
      identity_stamp_ = FileStamp(identity_path_);
    } else {
      CUBINET_ASSIGN_OR_RETURN(address, ServerAddress::Of(settings_));
    }
    grpc_owner = getpid();
    stub_ = std::make_shared<Stub>(std::move(address), settings_);
  }
  return stub_;
}

absl::Status RetryingStub::CheckMayAsk() const {
  if (settings_.offline) return absl::UnavailableError("CUBINET_OFFLINE forbids asking a server");
  if (IsChildOfGrpcUser())
    return absl::UnavailableError(
        "a child of fork() cannot ask a server once its parent has; fetch before the fork");
  if (pause_.count() == 0) return absl::OkStatus();
  const auto shared = ClientCache(settings_.cache_dir).GetOutage(Digest::Of(settings_.server));
  for (const Clock::time_point failure :
       {last_failure_.load(), shared.value_or(Clock::time_point())}) {
    const Clock::duration age = Clock::now() - failure;
    if (age.count() < 0 || age >= pause_) continue;
    return absl::UnavailableError(
        absl::StrCat(Name(), " failed a moment ago, and is not asked again for ",
                     std::chrono::ceil<std::chrono::seconds>(pause_ - age).count(), " s"));
  }
  return absl::OkStatus();
}

void RetryingStub::RecordFailure(Clock::time_point when) {
  last_failure_ = when;
  ClientCache(settings_.cache_dir).PutOutage(Digest::Of(settings_.server), when);
}

void RetryingStub::EndPause() {
  if (!CheckMayAsk().ok()) RecordFailure({});
}

absl::Status RetryingStub::StartPause(absl::Status failure) {
  if (pause_.count() != 0) RecordFailure(Clock::now());
  return failure;
}

void RetryingStub::Drop(const Stub* stub) {
  const MutexLock lock(mutex_);
  if (stub_.get() == stub) stub_ = nullptr;
}

bool RetryingStub::AwaitsReturn() {
  if (settings_.priority != Priority::kBatch || !has_answered_) return false;
  Clock::time_point since;
  return silent_since_.compare_exchange_strong(since, Clock::now()) ||
         Clock::now() - since < std::min(kRestartTime, settings_.timeout);
}

template <typename Call>
auto RetryingStub::WithRetries(Call call) -> decltype(call(std::declval<Stub&>())) {
  CUBINET_RETURN_IF_ERROR(CheckMayAsk());
  const Deadline deadline(settings_.timeout);
  for (int failures = 0;;) {
    const auto left_before = Deadline::TimeLeft();
    const absl::StatusOr<std::shared_ptr<Stub>> stub = Open();
    decltype(call(std::declval<Stub&>())) answer = stub.ok() ? call(**stub) : stub.status();
    const absl::Status status = StatusOf(answer);
    if (const auto delay = WasShed(status) ? kDelayWhenShed : RetryAfter(status);
        delay && 2 * *delay < Deadline::TimeLeft()) {
      std::this_thread::sleep_for(Spread(*delay));
      continue;
    }
    const bool broken = IsBroken(status);
    // The system accepts connections for a frozen server, which then says nothing.
    const bool frozen = FailedToConnect(status) &&
                        left_before - Deadline::TimeLeft() > settings_.idle_timeout * 0.9;
    const bool late = absl::IsDeadlineExceeded(status) || frozen;
    // A new connection reads the token's file again.
    const bool new_token =
        absl::IsUnauthenticated(status) && !settings_.token_file.empty() && failures == 0;
    if (!broken && !late && !new_token) {
      has_answered_ = true;
      silent_since_ = Clock::time_point();
      return answer;
    }
    Drop(stub.value_or(nullptr).get());
    if (late) return StartPause(absl::DeadlineExceededError(Name() + " did not answer in time"));
    const bool awaited = AwaitsReturn();
    const auto back_off = kFirstBackOff * (1 << std::min(failures, kAttempts - 1));
    ++failures;
    if ((failures >= kAttempts && !awaited) || back_off >= Deadline::TimeLeft()) {
      return StartPause(absl::UnavailableError(
          absl::StrCat(Name(), " is unavailable: ", DescribeOutage(status, settings_))));
    }
    std::this_thread::sleep_for(back_off);
  }
}

absl::StatusOr<uint64_t> RetryingStub::Scrub() {
  return WithRetries([&](Stub& stub) { return stub.Scrub(); });
}

absl::StatusOr<std::string> RetryingStub::Backup(const std::string& name) {
  return WithRetries([&](Stub& stub) { return stub.Backup(name); });
}

absl::StatusOr<Catalog> RetryingStub::ListToolchains(bool identify_llvm) {
  // The answer is kept under the per-user server's present identity, which only opening checks.
  if (const MutexLock lock(mutex_); settings_.server.empty() && !IsChildOfGrpcUser())
    stub_ = nullptr;
  return WithRetries([&](Stub& stub) { return stub.ListToolchains(identify_llvm); });
}

absl::StatusOr<ServerStats> RetryingStub::GetStats() {
  return WithRetries([&](Stub& stub) { return stub.GetStats(); });
}

absl::StatusOr<std::string> RetryingStub::Fetch(const Digest& digest, const Digest& route) {
  const Deadline deadline(settings_.timeout);
  std::string content;
  for (bool whole = false; !whole;) {
    CUBINET_ASSIGN_OR_RETURN(
        whole, WithRetries([&](Stub& stub) -> absl::StatusOr<bool> {
          const size_t before = content.size();
          absl::Status status = stub.Fetch(digest, route, content);
          if (status.ok()) return true;
          if (content.size() == before || !(IsBroken(status) || absl::IsDeadlineExceeded(status)))
            return status;
          // An attempt that gained bytes is not counted, but its connection
          // may be dead.
          Drop(&stub);
          return false;
        }));
  }
  if (Digest::Of(content) != digest)
    return absl::DataLossError("what " + Name() + " sent is damaged");
  return content;
}

template <typename Call>
absl::StatusOr<Result> RetryingStub::WithArtifact(const Digest& route, Call call) {
  const Deadline deadline(settings_.timeout);
  for (int attempt = 1;; ++attempt) {
    CUBINET_ASSIGN_OR_RETURN(Result result, WithRetries(call));
    if (!result.artifact.ok() || Digest::Of(result.artifact->content) == result.artifact->digest)
      return result;
    absl::StatusOr<std::string> content = Fetch(result.artifact->digest, route);
    // It can be evicted, or found damaged, between the two calls.
    const bool gone = absl::IsNotFound(content.status()) || absl::IsDataLoss(content.status());
    if (gone && attempt < kAttempts) continue;
    CUBINET_ASSIGN_OR_RETURN(result.artifact->content, std::move(content));
    return result;
  }
}

absl::StatusOr<Result> RetryingStub::Compile(const Request& request, const Digest& route,
                                             bool rebuild) {
  return WithArtifact(route, [&](Stub& stub) {
    absl::StatusOr<Result> result = stub.Compile(request, route, rebuild);
    // A long compile says nothing against the server, so this must start no pause.
    if (absl::IsDeadlineExceeded(result.status()))
      result = Result{.artifact = absl::DeadlineExceededError(Name() + " did not answer in time")};
    return result;
  });
}

absl::StatusOr<Result> RetryingStub::Lookup(const Request& request, const Digest& route) {
  return WithArtifact(route, [&](Stub& stub) { return stub.Lookup(request, route); });
}

absl::StatusOr<v1::RunPlanResponse> RetryingStub::RunPlan(const v1::RunPlanRequest& request,
                                                          const Digest& route) {
  return WithRetries([&](Stub& stub) { return stub.RunPlan(request, route); });
}

absl::StatusOr<Explanation> RetryingStub::Explain(const Request& request, const Digest& route) {
  return WithRetries([&](Stub& stub) { return stub.Explain(request, route); });
}

absl::StatusOr<Request> RetryingStub::GetRequest(const Digest& key) {
  return WithRetries([&](Stub& stub) { return stub.GetRequest(key); });
}

absl::StatusOr<bool> RetryingStub::HasContent(const Digest& digest, const Digest& route) {
  return WithRetries([&](Stub& stub) { return stub.HasContent(digest, route); });
}

absl::Status RetryingStub::Upload(const std::vector<File>& files, const Digest& route, bool all) {
  return WithRetries([&](Stub& stub) { return stub.Upload(files, route, all); });
}

absl::Status RetryingStub::Pin(const Release& release, const std::vector<Digest>& code) {
  return WithRetries([&](Stub& stub) { return stub.Pin(release, code); });
}

absl::Status RetryingStub::PutEntry(const OpaqueName& name, const File& content) {
  return WithRetries([&](Stub& stub) { return stub.PutEntry(name, content); });
}

absl::StatusOr<std::string> RetryingStub::GetEntry(const OpaqueName& name) {
  CUBINET_ASSIGN_OR_RETURN(const Digest digest,
                           WithRetries([&](Stub& stub) { return stub.GetEntry(name); }));
  return Fetch(digest, name.RecordKey());
}

absl::StatusOr<std::vector<EntryInfo>> RetryingStub::ListEntries(const EntryFilter& filter) {
  return WithRetries([&](Stub& stub) { return stub.ListEntries(filter); });
}

absl::Status RetryingStub::RemoveEntry(const OpaqueName& name) {
  return WithRetries([&](Stub& stub) { return stub.RemoveEntry(name); });
}

absl::StatusOr<uint64_t> RetryingStub::RemoveEntries(const EntryFilter& filter) {
  return WithRetries([&](Stub& stub) { return stub.RemoveEntries(filter); });
}

absl::Status RetryingStub::Unpin(const ReleaseName& name) {
  return WithRetries([&](Stub& stub) { return stub.Unpin(name); });
}

absl::StatusOr<std::vector<Release>> RetryingStub::ListReleases(
    const std::optional<ReleaseName>& only) {
  return WithRetries([&](Stub& stub) { return stub.ListReleases(only); });
}

}  // namespace cubinet
