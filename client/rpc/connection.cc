#include "client/rpc/connection.h"

#include <unistd.h>

#include <thread>

#include "base/status.h"
#include "client/rpc/channel.h"
#include "client/rpc/local_server.h"

namespace cubinet {
namespace {

constexpr int kAttempts = 5;
constexpr std::chrono::milliseconds kFirstBackOff{50};

const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& value) {
  return value.status();
}

// The process in which gRPC was started.
std::atomic<pid_t> grpc_owner = 0;

bool IsChildOfGrpcUser() { return grpc_owner != 0 && grpc_owner != getpid(); }

}  // namespace

Connection::~Connection() {
  // Closing it would wait for threads that only the parent has.
  if (IsChildOfGrpcUser()) static_cast<void>(new std::shared_ptr(channel_));
}

std::string Connection::Name() const {
  return settings_.server.empty() ? "the per-user server (CUBINET_SERVER is not set)"
                                  : "the server at " + settings_.server;
}

absl::StatusOr<std::shared_ptr<Channel>> Connection::Open() {
  const std::scoped_lock lock(mutex_);
  if (channel_ == nullptr) {
    CUBINET_ASSIGN_OR_RETURN(SocketAddress address, settings_.server.empty()
                                                        ? LocalServer(settings_.cache_dir).Connect()
                                                        : SocketAddress::Open(settings_.server));
    grpc_owner = getpid();
    channel_ = std::make_shared<Channel>(std::move(address), settings_);
  }
  return channel_;
}

absl::Status Connection::CheckMayAsk() const {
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

void Connection::RecordFailure(Clock::time_point when) {
  last_failure_ = when;
  ClientCache(settings_.cache_dir).PutOutage(Digest::Of(settings_.server), when);
}

void Connection::EndPause() {
  if (!CheckMayAsk().ok()) RecordFailure({});
}

absl::Status Connection::StartPause(absl::Status failure) {
  if (pause_.count() != 0) RecordFailure(Clock::now());
  return failure;
}

template <typename Call>
auto Connection::WithRetries(Call call) -> decltype(call(std::declval<Channel&>())) {
  CUBINET_RETURN_IF_ERROR(CheckMayAsk());
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<std::shared_ptr<Channel>> channel = Open();
    decltype(call(std::declval<Channel&>())) answer =
        channel.ok() ? call(**channel) : channel.status();
    const absl::Status& status = StatusOf(answer);
    // A server that is shut down cancels its calls.
    const bool broken = absl::IsUnavailable(status) || absl::IsCancelled(status);
    if (!broken && !absl::IsDeadlineExceeded(status)) return answer;
    if (const std::scoped_lock lock(mutex_); channel.ok() && channel_ == *channel)
      channel_ = nullptr;
    if (!broken) return StartPause(absl::DeadlineExceededError(Name() + " did not answer in time"));
    if (attempt == kAttempts) return StartPause(WithContext(status, Name() + " is unavailable"));
    std::this_thread::sleep_for(kFirstBackOff * (1 << (attempt - 1)));
  }
}

absl::StatusOr<Catalog> Connection::ListToolchains(bool identify_llvm) {
  // The answer is kept under the per-user server's present identity, which only opening checks.
  if (const std::scoped_lock lock(mutex_); settings_.server.empty() && !IsChildOfGrpcUser())
    channel_ = nullptr;
  return WithRetries([&](Channel& channel) { return channel.ListToolchains(identify_llvm); });
}

absl::StatusOr<ServerStats> Connection::GetStats() {
  return WithRetries([&](Channel& channel) { return channel.GetStats(); });
}

absl::StatusOr<std::string> Connection::Fetch(const Digest& digest, const Digest& route) {
  std::string content;
  for (bool whole = false; !whole;) {
    CUBINET_ASSIGN_OR_RETURN(whole, WithRetries([&](Channel& channel) -> absl::StatusOr<bool> {
                               const size_t before = content.size();
                               absl::Status status = channel.Fetch(digest, route, content);
                               if (status.ok()) return true;
                               if (content.size() == before || !(absl::IsUnavailable(status) ||
                                                                 absl::IsDeadlineExceeded(status)))
                                 return status;
                               // An attempt that gained bytes is not counted, but its connection
                               // may be dead.
                               const std::scoped_lock lock(mutex_);
                               if (channel_.get() == &channel) channel_ = nullptr;
                               return false;
                             }));
  }
  if (Digest::Of(content) != digest)
    return absl::DataLossError("what " + Name() + " sent is damaged");
  return content;
}

template <typename Call>
absl::StatusOr<Result> Connection::WithArtifact(const Digest& route, Call call) {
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

absl::StatusOr<Result> Connection::Compile(const Request& request, const Digest& route,
                                           bool rebuild) {
  return WithArtifact(route, [&](Channel& channel) {
    absl::StatusOr<Result> result = channel.Compile(request, route, rebuild);
    // A long compile says nothing against the server, so this must start no pause.
    if (absl::IsDeadlineExceeded(result.status()))
      result = Result{.artifact = absl::DeadlineExceededError(Name() + " did not answer in time")};
    return result;
  });
}

absl::StatusOr<Result> Connection::LookUp(const Request& request, const Digest& route) {
  return WithArtifact(route, [&](Channel& channel) { return channel.LookUp(request, route); });
}

absl::StatusOr<Explanation> Connection::Explain(const Request& request, const Digest& route) {
  return WithRetries([&](Channel& channel) { return channel.Explain(request, route); });
}

absl::StatusOr<Request> Connection::GetRequest(const Digest& key) {
  return WithRetries([&](Channel& channel) { return channel.GetRequest(key); });
}

absl::Status Connection::Upload(const std::vector<File>& files, const Digest& route, bool all) {
  return WithRetries([&](Channel& channel) { return channel.Upload(files, route, all); });
}

absl::Status Connection::Pin(const Release& release, const std::vector<Digest>& code) {
  return WithRetries([&](Channel& channel) { return channel.Pin(release, code); });
}

absl::Status Connection::Unpin(const ReleaseName& name) {
  return WithRetries([&](Channel& channel) { return channel.Unpin(name); });
}

absl::StatusOr<std::vector<Release>> Connection::ListReleases(
    const std::optional<ReleaseName>& only) {
  return WithRetries([&](Channel& channel) { return channel.ListReleases(only); });
}

}  // namespace cubinet
