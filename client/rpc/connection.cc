#include "client/rpc/connection.h"

#include <grpcpp/grpcpp.h>

#include <map>
#include <thread>

#include "base/files.h"
#include "base/status.h"
#include "client/rpc/local_server.h"
#include "cubinet/v1/service.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"

namespace cubinet {
namespace {

constexpr int kAttempts = 5;
constexpr std::chrono::milliseconds kFirstPause{50};
constexpr std::chrono::seconds kShortDeadline{20};
constexpr size_t kMaxInlineBytes = size_t{256} << 10;
constexpr int kMaxReceiveBytes = 256 << 20;

// Headers go by digest, since most are on the server already. A small source goes along.
v1::CompileRequest ToMessage(Request request) {
  for (File& header : request.headers) header.content = nullptr;
  for (File& source : request.sources) {
    if (request.link || (source.content && source.content->size() > kMaxInlineBytes)) {
      source.content = nullptr;
    }
  }
  v1::CompileRequest message;
  *message.mutable_request() = ToProto(request);
  return message;
}

grpc::ChannelArguments ChannelSettings() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReceiveBytes);
  // http_proxy is usually set for package downloads, and such a proxy cannot carry these calls.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new channel must not inherit the back-off of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Pings tell a dead server from a long compile.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

}  // namespace

// One attempt at each call.
class Connection::Channel {
 public:
  Channel(SocketAddress address, const ClientSettings& settings)
      : address_(std::move(address)),
        settings_(settings),
        stub_(grpc::CreateCustomChannel(address_.for_grpc(), grpc::InsecureChannelCredentials(),
                                        ChannelSettings())) {}

  absl::StatusOr<Catalog> ListToolchains(bool identify_llvm) {
    v1::ListToolchainsRequest message;
    message.set_identify_llvm(identify_llvm);
    v1::ListToolchainsResponse response;
    CUBINET_RETURN_IF_ERROR(FromGrpc(stub_.ListToolchains(ShortCall().get(), message, &response)));
    return FromProto(response);
  }

  absl::StatusOr<ServerStats> GetStats() {
    v1::GetStatsResponse response;
    CUBINET_RETURN_IF_ERROR(FromGrpc(stub_.GetStats(ShortCall().get(), {}, &response)));
    return FromProto(response);
  }

  absl::StatusOr<Result> Compile(const Request& request, const Digest& route) {
    const v1::CompileRequest message = ToMessage(request);
    absl::StatusOr<Result> result = CompileUploaded(message, route);
    // Inputs and results can be evicted, or found damaged, between one call and the next.
    for (int attempt = 1; attempt < kAttempts && absl::IsNotFound(result.status()); ++attempt) {
      CUBINET_RETURN_IF_ERROR(UploadMissing(request, route, /*all=*/attempt > 2));
      result = CompileUploaded(message, route);
    }
    return result;
  }

 private:
  std::unique_ptr<grpc::ClientContext> ShortCall() const {
    auto context = std::make_unique<grpc::ClientContext>();
    context->set_deadline(std::chrono::system_clock::now() +
                          std::min(kShortDeadline, settings_.timeout));
    return context;
  }

  std::unique_ptr<grpc::ClientContext> LongCall(const Digest& route) const {
    auto context = std::make_unique<grpc::ClientContext>();
    context->set_deadline(std::chrono::system_clock::now() + settings_.timeout);
    context->AddMetadata("x-route", route.Hex());
    return context;
  }

  absl::StatusOr<Result> CompileUploaded(const v1::CompileRequest& message, const Digest& route) {
    const auto context = LongCall(route);
    const auto events = stub_.CompileWithProgress(context.get(), message);
    v1::CompileEvent event;
    v1::Result last;
    while (events->Read(&event)) {
      if (event.has_result()) last.Swap(event.mutable_result());
      if (event.has_progress() && settings_.progress) {
        settings_.progress(event.progress().stage(), event.progress().target());
      }
    }
    CUBINET_RETURN_IF_ERROR(FromGrpc(events->Finish()));
    absl::StatusOr<Result> result = FromProto(last);
    if (!result.ok()) return absl::DataLossError(result.status().message());
    if (!result->artifact.ok()) return result;

    Artifact& artifact = *result->artifact;
    if (!last.artifact().has_content()) {
      CUBINET_ASSIGN_OR_RETURN(artifact.content, Fetch(artifact.digest, route));
    }
    if (Digest::Of(artifact.content) != artifact.digest) {
      return absl::UnavailableError("an artifact arrived damaged");
    }
    return result;
  }

  absl::StatusOr<std::string> Fetch(const Digest& digest, const Digest& route) {
    v1::FetchRequest message;
    message.set_digest(digest.Hex());
    const auto context = LongCall(route);
    const auto chunks = stub_.Fetch(context.get(), message);
    std::string content;
    for (v1::FetchResponse response; chunks->Read(&response);) {
      content += response.chunk();
      if (content.size() > kMaxFileBytes) context->TryCancel();
    }
    CUBINET_RETURN_IF_ERROR(FromGrpc(chunks->Finish()));
    return content;
  }

  // The server finds damaged inputs one at a time, as it reads them; `all` mends them at once.
  absl::Status UploadMissing(const Request& request, const Digest& route, bool all) {
    std::map<std::string, const File*> files;
    v1::FindMissingRequest question;
    for (const auto* list : {&request.sources, &request.headers}) {
      for (const File& file : *list) {
        if (files.emplace(file.digest.Hex(), &file).second) question.add_digests(file.digest.Hex());
      }
    }
    v1::FindMissingResponse missing;
    CUBINET_RETURN_IF_ERROR(FromGrpc(stub_.FindMissing(LongCall(route).get(), question, &missing)));

    const auto context = LongCall(route);
    v1::UploadResponse response;
    const auto upload = stub_.Upload(context.get(), &response);
    for (const std::string& digest : all ? question.digests() : missing.digests()) {
      const auto file = files.find(digest);
      if (file == files.end() || !file->second->content) continue;
      const std::string& content = *file->second->content;
      for (size_t at = 0; at == 0 || at < content.size(); at += kChunkBytes) {
        v1::UploadRequest message;
        if (at == 0) message.set_digest(digest);
        message.set_chunk(content.substr(at, kChunkBytes));
        if (!upload->Write(message)) return FromGrpc(upload->Finish());
      }
    }
    upload->WritesDone();
    return FromGrpc(upload->Finish());
  }

  const SocketAddress address_;
  const ClientSettings& settings_;
  v1::Cubinet::Stub stub_;
};

absl::StatusOr<std::shared_ptr<Connection::Channel>> Connection::Open() {
  const std::scoped_lock lock(mutex_);
  if (channel_ == nullptr) {
    CUBINET_ASSIGN_OR_RETURN(SocketAddress address, settings_.server.empty()
                                                        ? LocalServer(settings_.cache_dir).Connect()
                                                        : SocketAddress::Open(settings_.server));
    channel_ = std::make_shared<Channel>(std::move(address), settings_);
  }
  return channel_;
}

template <typename Call>
auto Connection::WithRetries(Call call) -> decltype(call(std::declval<Channel&>())) {
  if (settings_.offline) {
    return absl::UnavailableError("CUBINET_OFFLINE forbids asking a server");
  }
  const std::string name =
      settings_.server.empty() ? "the per-user server" : "the server at " + settings_.server;
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<std::shared_ptr<Channel>> channel = Open();
    decltype(call(std::declval<Channel&>())) answer =
        channel.ok() ? call(**channel) : channel.status();
    if (absl::IsDeadlineExceeded(answer.status())) {
      return absl::DeadlineExceededError(name + " did not answer in time");
    }
    // A server that is shut down cancels its calls.
    if (!absl::IsUnavailable(answer.status()) && !absl::IsCancelled(answer.status())) return answer;
    if (attempt == kAttempts) return WithContext(answer.status(), name + " is unavailable");
    std::this_thread::sleep_for(kFirstPause * (1 << (attempt - 1)));
    const std::scoped_lock lock(mutex_);
    if (channel.ok() && channel_ == *channel) channel_ = nullptr;
  }
}

absl::StatusOr<Catalog> Connection::ListToolchains(bool identify_llvm) {
  // The answer is kept under the per-user server's present identity, which only opening checks.
  if (const std::scoped_lock lock(mutex_); settings_.server.empty()) channel_ = nullptr;
  return WithRetries([&](Channel& channel) { return channel.ListToolchains(identify_llvm); });
}

absl::StatusOr<ServerStats> Connection::GetStats() {
  return WithRetries([&](Channel& channel) { return channel.GetStats(); });
}

absl::StatusOr<Result> Connection::Compile(const Request& request, const Digest& route) {
  return WithRetries([&](Channel& channel) { return channel.Compile(request, route); });
}

}  // namespace cubinet
