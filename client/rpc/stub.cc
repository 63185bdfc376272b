#include "client/rpc/stub.h"

#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <atomic>
#include <map>

#include "client/rpc/deadline.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/ticker.h"
#include "cubinet/v1/service.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"

namespace cubinet {
namespace {

constexpr int kUploadRounds = 4;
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
  message.set_max_inline_bytes(kChunkBytes);
  return message;
}

// The choice of a front end reads the files, and a caller who only asks may not upload them.
v1::CompileRequest ToMessageWithSmallFiles(Request request) {
  constexpr size_t kMaxTotalBytes = size_t{1} << 20;
  size_t room = kMaxTotalBytes;
  for (std::vector<File>* files : {&request.sources, &request.headers}) {
    for (File& file : *files) {
      if (file.content && file.content->size() > room) file.content = nullptr;
      if (file.content) room -= file.content->size();
    }
  }
  v1::CompileRequest message;
  *message.mutable_request() = ToProto(request);
  return message;
}

grpc::ChannelArguments ChannelSettings(const ClientSettings& settings) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReceiveBytes);
  // http_proxy is usually set for package downloads, and such a proxy cannot carry these calls.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new channel must not inherit the back-off of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long a server may take to answer a new connection.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(1000 * std::min<int64_t>(settings.idle_timeout.count(), 3600)));
  // Pings tell a dead server from a long compile.
  const auto ping_ms =
      static_cast<int>(1000 * std::clamp<int64_t>(settings.idle_timeout.count(), 5, 20));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, ping_ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ping_ms);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsOf(const ServerAddress& address) {
  if (!address.tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials(
      {address.files.authorities, address.files.key, address.files.certificate});
}

absl::StatusOr<Result> ReadResult(const v1::Result& message) {
  absl::StatusOr<Result> result = FromProto(message);
  if (!result.ok()) return absl::DataLossError(result.status().message());
  return result;
}

absl::Status EndOfCompile(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok() || !context.GetServerTrailingMetadata().contains(kUnknownToolchainTrailer))
    return FromGrpc(status);
  return AsUnknownToolchain(FromGrpc(status));
}

}  // namespace

struct Stub::Calls {
  using Context = std::unique_ptr<grpc::ClientContext>;

  Context Within(std::chrono::seconds limit, const Digest* route) const {
    auto context = std::make_unique<grpc::ClientContext>();
    context->set_deadline(std::chrono::system_clock::now() +
                          std::min<Deadline::Clock::duration>(limit, Deadline::TimeLeft()));
    if (route != nullptr) context->AddMetadata("x-route", route->Hex());
    if (!token.empty()) context->AddMetadata("authorization", "Bearer " + token);
    return context;
  }
  Context Short(const Digest* route = nullptr) const {
    return Within(std::min(settings.idle_timeout, settings.timeout), route);
  }
  Context Long(const Digest& route) const { return Within(settings.timeout, &route); }

  absl::StatusOr<Result> Compile(const v1::CompileRequest& message, const Digest& route) {
    const Context context = Long(route);
    if (!settings.progress) {
      v1::CompileResponse response;
      CUBINET_RETURN_IF_ERROR(
          EndOfCompile(stub.Compile(context.get(), message, &response), *context));
      return ReadResult(response.result());
    }
    const auto events = stub.CompileWithProgress(context.get(), message);
    v1::CompileEvent event;
    v1::Result last;
    while (events->Read(&event)) {
      if (event.has_result()) last.Swap(event.mutable_result());
      if (event.has_progress()) {
        settings.progress(event.progress().stage(), event.progress().target());
      }
    }
    CUBINET_RETURN_IF_ERROR(EndOfCompile(events->Finish(), *context));
    return ReadResult(last);
  }

  const ClientSettings& settings;
  const std::string& token;
  v1::Cubinet::Stub stub;
  // Behind a proxy, the server cannot tell clients apart by their connections.
  const std::string client = absl::StrCat(HostName(), ":", getpid());
};

Stub::Stub(ServerAddress address, const ClientSettings& settings)
    : address_(std::move(address)),
      calls_(new Calls{
          settings, address_.token,
          v1::Cubinet::Stub(grpc::CreateCustomChannel(
              address_.socket.for_grpc(), CredentialsOf(address_), ChannelSettings(settings)))}) {}

Stub::~Stub() = default;

absl::StatusOr<Catalog> Stub::ListToolchains(bool identify_llvm) {
  v1::ListToolchainsRequest message;
  message.set_identify_llvm(identify_llvm);
  v1::ListToolchainsResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.ListToolchains(calls_->Short().get(), message, &response)));
  return FromProto(response);
}

absl::StatusOr<ServerStats> Stub::GetStats() {
  v1::GetStatsResponse response;
  CUBINET_RETURN_IF_ERROR(FromGrpc(calls_->stub.GetStats(calls_->Short().get(), {}, &response)));
  return FromProto(response);
}

absl::StatusOr<uint64_t> Stub::Scrub() {
  v1::ScrubResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.Scrub(calls_->Long(Digest()).get(), {}, &response)));
  return response.damaged_entries();
}

absl::StatusOr<std::string> Stub::Backup(const std::string& name) {
  v1::BackupRequest message;
  message.set_name(ToValidUtf8(name));
  v1::BackupResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.Backup(calls_->Long(Digest()).get(), message, &response)));
  return response.path();
}

absl::StatusOr<Result> Stub::Compile(const Request& request, const Digest& route, bool rebuild) {
  v1::CompileRequest message = ToMessage(request);
  message.set_rebuild(rebuild);
  message.set_client(calls_->client);
  SetPriority(calls_->settings.priority, message);
  absl::StatusOr<Result> result = calls_->Compile(message, route);
  // Inputs can be evicted, or found damaged, between one call and the next.
  for (int round = 0; round < kUploadRounds && absl::IsNotFound(result.status()); ++round) {
    std::vector<File> files = request.headers;
    files.insert(files.end(), request.sources.begin(), request.sources.end());
    // The server finds damaged inputs one at a time, as it reads them; sending all mends them at
    // once.
    CUBINET_RETURN_IF_ERROR(Upload(files, route, /*all=*/round > 1));
    result = calls_->Compile(message, route);
  }
  const auto has_content = [](const File& file) { return file.content != nullptr; };
  if (absl::IsNotFound(result.status()) && std::ranges::all_of(request.sources, has_content) &&
      std::ranges::all_of(request.headers, has_content)) {
    return absl::ResourceExhaustedError(
        "the server evicts this compile's inputs as fast as they are uploaded; raise its "
        "--max-size");
  }
  return result;
}

absl::StatusOr<Result> Stub::Lookup(const Request& request, const Digest& route) {
  v1::CompileResponse response;
  const auto context = calls_->Short(&route);
  CUBINET_RETURN_IF_ERROR(
      EndOfCompile(calls_->stub.Lookup(context.get(), ToMessage(request), &response), *context));
  return ReadResult(response.result());
}

absl::StatusOr<v1::RunPlanResponse> Stub::RunPlan(const v1::RunPlanRequest& request,
                                                  const Digest& route) {
  v1::RunPlanResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.RunPlan(calls_->Long(route).get(), request, &response)));
  return response;
}

absl::Status Stub::Fetch(const Digest& digest, const Digest& route, std::string& content) {
  using Clock = std::chrono::steady_clock;
  v1::FetchRequest message;
  message.set_digest(digest.Hex());
  message.set_offset(content.size());
  const auto context = calls_->Long(route);

  const std::chrono::milliseconds idle_limit = calls_->settings.idle_timeout;
  std::atomic<Clock::time_point> last_chunk = Clock::now();
  std::atomic<bool> stalled = false;
  const Ticker watchdog(idle_limit / 8, [&] {
    if (Clock::now() - last_chunk.load() < idle_limit) return;
    stalled = true;
    context->TryCancel();
  });
  const auto chunks = calls_->stub.Fetch(context.get(), message);
  for (v1::FetchResponse response; chunks->Read(&response);) {
    last_chunk = Clock::now();
    content += response.chunk();
    if (content.size() <= kMaxFileBytes) continue;
    context->TryCancel();
    return absl::DataLossError("the server sends more than any artifact holds");
  }
  absl::Status status = FromGrpc(chunks->Finish());
  if (status.ok() || !stalled) return status;
  return content.size() > message.offset() ? absl::UnavailableError("a download stalled")
                                           : absl::DeadlineExceededError("");
}

absl::StatusOr<Explanation> Stub::Explain(const Request& request, const Digest& route) {
  v1::ExplainResponse response;
  CUBINET_RETURN_IF_ERROR(FromGrpc(calls_->stub.Explain(
      calls_->Long(route).get(), ToMessageWithSmallFiles(request), &response)));
  return FromProto(response);
}

absl::StatusOr<Request> Stub::GetRequest(const Digest& key) {
  v1::GetRequestRequest message;
  message.set_key(key.Hex());
  v1::GetRequestResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.GetRequest(calls_->Short(&key).get(), message, &response)));
  return FromProto(response.request());
}

absl::Status Stub::Pin(const Release& release, const std::vector<Digest>& code) {
  v1::PinRequest message;
  *message.mutable_release() = ToProto(release);
  for (const Digest& digest : code) message.add_code(digest.Hex());
  v1::PinResponse response;
  return FromGrpc(calls_->stub.Pin(calls_->Long(release.name.Route()).get(), message, &response));
}

absl::Status Stub::PutEntry(const OpaqueName& name, const File& content) {
  CUBINET_RETURN_IF_ERROR(Upload({content}, name.RecordKey(), /*all=*/true));
  v1::PutEntryRequest message;
  *message.mutable_name() = ToProto(name);
  message.set_digest(content.digest.Hex());
  v1::PutEntryResponse response;
  return FromGrpc(calls_->stub.PutEntry(calls_->Long(name.RecordKey()).get(), message, &response));
}

absl::StatusOr<Digest> Stub::GetEntry(const OpaqueName& name) {
  const Digest route = name.RecordKey();
  v1::GetEntryRequest message;
  *message.mutable_name() = ToProto(name);
  v1::GetEntryResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.GetEntry(calls_->Short(&route).get(), message, &response)));
  return Digest::FromHex(response.digest());
}

absl::StatusOr<std::vector<EntryInfo>> Stub::ListEntries(const EntryFilter& filter) {
  v1::ListEntriesRequest message;
  *message.mutable_filter() = ToProto(filter);
  const auto context = calls_->Long(Digest());
  const auto stream = calls_->stub.ListEntries(context.get(), message);
  std::vector<EntryInfo> entries;
  for (v1::ListEntriesResponse response; stream->Read(&response);) {
    for (const v1::Entry& each : response.entries()) {
      CUBINET_ASSIGN_OR_RETURN(EntryInfo entry, FromProto(each));
      entries.push_back(std::move(entry));
    }
  }
  CUBINET_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
  return entries;
}

absl::Status Stub::RemoveEntry(const OpaqueName& name) {
  v1::RemoveEntryRequest message;
  *message.mutable_name() = ToProto(name);
  v1::RemoveEntryResponse response;
  return FromGrpc(
      calls_->stub.RemoveEntry(calls_->Long(name.RecordKey()).get(), message, &response));
}

absl::StatusOr<uint64_t> Stub::RemoveEntries(const EntryFilter& filter) {
  v1::RemoveEntriesRequest message;
  *message.mutable_filter() = ToProto(filter);
  v1::RemoveEntriesResponse response;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.RemoveEntries(calls_->Long(Digest()).get(), message, &response)));
  return response.removed();
}

absl::Status Stub::Unpin(const ReleaseName& name) {
  v1::UnpinRequest message;
  *message.mutable_name() = ToProto(name);
  v1::UnpinResponse response;
  return FromGrpc(calls_->stub.Unpin(calls_->Long(name.Route()).get(), message, &response));
}

absl::StatusOr<std::vector<Release>> Stub::ListReleases(const std::optional<ReleaseName>& only) {
  v1::ListReleasesRequest message;
  if (only) *message.mutable_name() = ToProto(*only);
  v1::ListReleasesResponse response;
  // To list all takes the longer, the more there are.
  const auto context = only ? calls_->Short() : calls_->Within(calls_->settings.timeout, nullptr);
  CUBINET_RETURN_IF_ERROR(FromGrpc(calls_->stub.ListReleases(context.get(), message, &response)));
  std::vector<Release> releases;
  for (const v1::Release& each : response.releases()) {
    CUBINET_ASSIGN_OR_RETURN(Release release, FromProto(each));
    releases.push_back(std::move(release));
  }
  return releases;
}

absl::StatusOr<bool> Stub::HasContent(const Digest& digest, const Digest& route) {
  v1::FindMissingRequest question;
  question.add_digests(digest.Hex());
  v1::FindMissingResponse missing;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.FindMissing(calls_->Long(route).get(), question, &missing)));
  return missing.digests().empty();
}

absl::Status Stub::Upload(const std::vector<File>& offered, const Digest& route, bool all) {
  std::map<std::string, const File*> files;
  v1::FindMissingRequest question;
  for (const File& file : offered) {
    if (files.emplace(file.digest.Hex(), &file).second) question.add_digests(file.digest.Hex());
  }
  v1::FindMissingResponse missing;
  CUBINET_RETURN_IF_ERROR(
      FromGrpc(calls_->stub.FindMissing(calls_->Long(route).get(), question, &missing)));

  const auto context = calls_->Long(route);
  v1::UploadResponse response;
  const auto upload = calls_->stub.Upload(context.get(), &response);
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

}  // namespace cubinet
