// The calls of service.proto. Before a handler runs, CallGuard has admitted the caller and checked
// the role that the constructor lists. A handler then converts its message, calls CompileService or
// the cache, and converts the answer back.

#include "server/grpc_service.h"

#include <spdlog/spdlog.h>

#include "client/bundle/reader.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "cubinet/v1/service.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"
#include "server/downloads.h"
#include "server/entries.h"
#include "server/guarded_service.h"
#include "server/health.h"
#include "server/reflection.h"

namespace cubinet {
namespace {

constexpr size_t kMaxResponseBytes = size_t{3} << 20;
constexpr size_t kMaxClientBytes = 128;
constexpr int kMaxAskedDigests = 200'000;
constexpr int kMaxPinnedDigests = 1'000'000;
constexpr int kEntriesInAMessage = 100;

// Content that is small enough goes along with the result, which saves the client a Fetch.
v1::Result ToResponse(Result result, const v1::CompileRequest& request) {
  v1::Result message = ToProto(result, /*with_content=*/false);
  if (!result.artifact.ok()) return message;
  const size_t size = result.artifact->content.size();
  if (message.ByteSizeLong() + size <= kMaxResponseBytes &&
      (!request.has_max_inline_bytes() || size <= request.max_inline_bytes())) {
    message.mutable_artifact()->set_content(std::move(result.artifact->content));
  }
  return message;
}

absl::StatusOr<std::vector<Digest>> DigestsOf(
    const google::protobuf::RepeatedPtrField<std::string>& texts, int limit) {
  if (texts.size() > limit) return Rejected("a call may name ", limit, " digests at most");
  std::vector<Digest> digests;
  for (const std::string& hex : texts) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(hex));
    digests.push_back(digest);
  }
  return digests;
}

// A signature of format 1 holds under every name, so an old bundle could pass for a new release.
absl::Status CheckNewSignatures(const ReleaseName& name, const std::string& index,
                                size_t pinned_bytes) {
  const absl::StatusOr<Bundle> bundle = Bundle::View(index, "");
  // No runtime would load it.
  if (!bundle.ok()) return absl::OkStatus();
  const size_t start = std::max(pinned_bytes, index.size() - bundle->signatures().size());
  for (const Signature& signature : ParseSignatures(index.substr(start))) {
    if (signature.release == name.Text()) continue;
    return Rejected("the bundle has a signature that is not for the name ", name.Text(),
                    "; pin it with --sign, with a cubinet as new as this server");
  }
  return absl::OkStatus();
}

Caller CallerOf(const Call& call, const std::string& client) {
  const grpc::ServerContext& context = call.context();
  return {.gone = [&context] { return context.IsCancelled(); },
          .client = client.empty() ? context.peer() : client.substr(0, kMaxClientBytes)};
}

class GrpcService final : public GuardedService {
 public:
  GrpcService(Node& node, CallGuard& guard)
      : GuardedService(guard, node.transfers()),
        node_(node),
        service_(node.compiles()),
        cache_(node.cache()),
        downloads_(node.transfers()),
        health_(node) {
    // A reader may ask for a compile, and gets it if it is cached. See CompileForReader().
    Add("Compile", Role::kRead, &GrpcService::Compile);
    Add("CompileWithProgress", Role::kRead, &GrpcService::CompileWithProgress);
    Add("Lookup", Role::kRead, &GrpcService::Lookup);
    Add("Explain", Role::kRead, &GrpcService::Explain);
    Add("GetRequest", Role::kRead, &GrpcService::GetRequest);
    Add("RunPlan", Role::kRead, &GrpcService::RunPlan);
    Add("FindMissing", Role::kRead, &GrpcService::FindMissing);
    AddStream("Upload", Role::kCompile, [this](Call& call) { return Upload(call); });
    Add("Fetch", Role::kRead, &GrpcService::Fetch);
    Add("ListToolchains", Role::kRead, &GrpcService::ListToolchains);
    Add("GetStats", Role::kRead, &GrpcService::GetStats);
    Add("Pin", Role::kPublish, &GrpcService::Pin);
    Add("Unpin", Role::kPublish, &GrpcService::Unpin);
    Add("ListReleases", Role::kRead, &GrpcService::ListReleases);
    Add("PutEntry", Role::kCompile, &GrpcService::PutEntry);
    Add("GetEntry", Role::kRead, &GrpcService::GetEntry);
    Add("ListEntries", Role::kRead, &GrpcService::ListEntries);
    Add("RemoveEntry", Role::kCompile, &GrpcService::RemoveEntry);
    Add("RemoveEntries", Role::kAdmin, &GrpcService::RemoveEntries);
    Add("Scrub", Role::kAdmin, &GrpcService::Scrub);
    Add("Backup", Role::kAdmin, &GrpcService::Backup);
    AddForNodes("/cubinet.fleet.v1.Fleet/TakeWork", [this](Call& call) { return TakeWork(call); });
    AddStream(kReflectionMethod, Role::kRead, ServeReflection);
    AddOpen(kHealthCheckMethod, [this](Call& call) { return health_.Check(call); });
    AddOpen(kHealthWatchMethod, [this](Call& call) { return health_.Watch(call); });
  }

 private:
  // A small message can name large sources, which a compile or a look-up then holds in memory: once
  // as they are, and once for each target. Headers are read only by a job that has its turn.
  absl::StatusOr<Request> RequestOf(Call& call, const v1::CompileRequest& message) {
    CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message.request()));
    uint64_t bytes = 0;
    for (const File& source : request.sources)
      bytes += source.content ? source.content->size() : cache_.store().ContentSize(source.digest);
    if (bytes > kMaxRequestBytes)
      return Rejected("the inputs are larger than ", kMaxRequestBytes >> 20, " MiB together");
    CUBINET_RETURN_IF_ERROR(call.HoldMore(bytes * (1 + request.targets.All().size())));
    return request;
  }

  absl::Status Compile(Call& call, const v1::CompileRequest& message,
                       v1::CompileResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(*response.mutable_result(), RunCompile(call, message, nullptr));
    return absl::OkStatus();
  }

  absl::Status CompileWithProgress(Call& call, const v1::CompileRequest& message) {
    const auto progress = [&](absl::string_view stage, absl::string_view target) {
      v1::CompileEvent event;
      event.mutable_progress()->set_stage(std::string(stage));
      event.mutable_progress()->set_target(std::string(target));
      call.Write(event).IgnoreError();
    };
    v1::CompileEvent last;
    CUBINET_ASSIGN_OR_RETURN(*last.mutable_result(), RunCompile(call, message, progress));
    return call.WriteLast(last);
  }

  absl::StatusOr<v1::Result> RunCompile(Call& call, const v1::CompileRequest& message,
                                        ProgressCallback progress) {
    const absl::Status may_compile = CheckRole(call.grant(), Role::kCompile);
    if (!may_compile.ok()) return CompileForReader(call, message, may_compile);

    CUBINET_ASSIGN_OR_RETURN(Request request, RequestOf(call, message));
    Caller caller = CallerOf(call, message.client());
    caller.progress = std::move(progress);
    caller.priority = PriorityOf(message);
    CUBINET_ASSIGN_OR_RETURN(Result result,
                             service_.Compile(std::move(request), caller, message.rebuild()));
    return ToResponse(std::move(result), message);
  }

  // A caller who may not start a compiler gets a hit, or else `refusal`.
  absl::StatusOr<v1::Result> CompileForReader(Call& call, const v1::CompileRequest& message,
                                              const absl::Status& refusal) {
    CUBINET_ASSIGN_OR_RETURN(v1::Result result, FromCaches(call, message));
    if (message.rebuild() || !result.has_artifact())
      return WithContext(refusal, "a compiler would have to run");
    return result;
  }

  absl::StatusOr<v1::Result> FromCaches(Call& call, const v1::CompileRequest& message) {
    CUBINET_ASSIGN_OR_RETURN(Request request, RequestOf(call, message));
    CUBINET_ASSIGN_OR_RETURN(Result result, service_.Lookup(std::move(request)));
    if (!result.artifact.ok() || cache_.store().HasContent(result.artifact->digest))
      return ToResponse(std::move(result), message);
    // The artifact was made of the request alone and is not stored, so a Fetch would not find it.
    // It goes along whatever limit the client has set, or else the answer is a miss.
    const Digest key = result.key;
    v1::Result whole = ToResponse(std::move(result), {});
    if (!whole.artifact().content().empty()) return whole;
    return ToResponse({.artifact = absl::NotFoundError(""), .key = key}, message);
  }

  absl::Status Lookup(Call& call, const v1::CompileRequest& message,
                      v1::CompileResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(*response.mutable_result(), FromCaches(call, message));
    return absl::OkStatus();
  }

  absl::Status Explain(Call& call, const v1::CompileRequest& message,
                       v1::ExplainResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(Request request, RequestOf(call, message));
    CUBINET_ASSIGN_OR_RETURN(const Explanation explanation, service_.Explain(std::move(request)));
    response = ToProto(explanation);
    return absl::OkStatus();
  }

  absl::Status GetRequest(Call& /*call*/, const v1::GetRequestRequest& message,
                          v1::GetRequestResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(const Digest key, Digest::FromHex(message.key()));
    CUBINET_ASSIGN_OR_RETURN(const Request request, service_.GetRequest(key));
    *response.mutable_request() = ToProto(request);
    return absl::OkStatus();
  }

  absl::Status RunPlan(Call& call, const v1::RunPlanRequest& message,
                       v1::RunPlanResponse& response) {
    // A run has a copy of the plan, and the steps' traces.
    CUBINET_RETURN_IF_ERROR(call.HoldMore(2 * message.ByteSizeLong()));
    CUBINET_ASSIGN_OR_RETURN(response,
                             service_.plans().Run(message, CallerOf(call, message.client()),
                                                  CheckRole(call.grant(), Role::kCompile)));
    return absl::OkStatus();
  }

  absl::Status TakeWork(Call& call) {
    // A node that can run nothing is always idle, and would take every offer.
    CUBINET_RETURN_IF_ERROR(service_.CheckSandbox().status());
    const Conversation sender{
        .write = [&](const FleetMessage& message) { return call.Write(message); },
        .read = [&]() -> absl::StatusOr<FleetMessage> {
          FleetMessage message;
          CUBINET_ASSIGN_OR_RETURN(const bool has_come, call.ReadNext(message));
          if (!has_come) return absl::CancelledError("the other node has ended the call");
          return message;
        }};
    CUBINET_RETURN_IF_ERROR(service_.work_taker().Serve(sender, CallerOf(call, "").gone));
    // nginx would drop its connection to this node if we ended the call before the sender has.
    sender.read().IgnoreError();
    return absl::OkStatus();
  }

  absl::Status FindMissing(Call& /*call*/, const v1::FindMissingRequest& message,
                           v1::FindMissingResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(std::vector<Digest> digests,
                             DigestsOf(message.digests(), kMaxAskedDigests));
    for (const Digest& digest : cache_.Missing(std::move(digests)))
      response.add_digests(digest.Hex());
    return absl::OkStatus();
  }

  absl::Status Upload(Call& call) {
    v1::UploadRequest message;
    CUBINET_ASSIGN_OR_RETURN(bool more, call.ReadNext(message));
    while (more) {
      CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message.digest()));
      std::string content;
      std::vector<MemoryBudget::Lease> leases;
      // Only the first chunk of an input carries its digest.
      do {
        // Taking the chunk out frees its memory, which ForgetMessage() stops counting.
        content += std::exchange(*message.mutable_chunk(), {});
        if (content.size() > kMaxInputBytes)
          return Rejected("an input is larger than ", kMaxInputBytes >> 20, " MiB");
        call.ForgetMessage();
        CUBINET_RETURN_IF_ERROR(LeaseForInput(content.size(), leases));
        CUBINET_ASSIGN_OR_RETURN(more, call.ReadNext(message));
      } while (more && message.digest().empty());
      CUBINET_RETURN_IF_ERROR(service_.StoreInput(digest, content));
    }
    // In a fleet, the client's next call may reach another node.
    cache_.Share();
    return call.WriteLast(v1::UploadResponse());
  }

  // Adds to `leases` until they cover an input of `size` bytes three times over: storing it takes a
  // compressed copy, and RocksDB another. A small input is not counted.
  absl::Status LeaseForInput(size_t size, std::vector<MemoryBudget::Lease>& leases) {
    while ((leases.size() + 1) * Transfers::kLargeBytes < 3 * size) {
      const uint64_t own = leases.size() * Transfers::kLargeBytes;
      CUBINET_ASSIGN_OR_RETURN(MemoryBudget::Lease lease,
                               node_.transfers().Lease(Transfers::kLargeBytes, own));
      leases.push_back(std::move(lease));
    }
    return absl::OkStatus();
  }

  absl::Status Fetch(Call& call, const v1::FetchRequest& message) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message.digest()));
    CUBINET_ASSIGN_OR_RETURN(const std::shared_ptr<const std::string> content,
                             downloads_.Open(digest, [&] { return service_.Fetch(digest); }));
    if (message.offset() > content->size())
      return Rejected("offset ", message.offset(), " is past the end, ", content->size());
    for (size_t at = message.offset(); at < content->size(); at += kChunkBytes) {
      v1::FetchResponse response;
      response.set_chunk(content->substr(at, kChunkBytes));
      CUBINET_RETURN_IF_ERROR(call.Write(response));
    }
    return absl::OkStatus();
  }

  absl::Status ListToolchains(Call& /*call*/, const v1::ListToolchainsRequest& message,
                              v1::ListToolchainsResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(const Catalog catalog,
                             service_.ListToolchains(message.identify_llvm()));
    response = ToProto(catalog);
    return absl::OkStatus();
  }

  absl::Status GetStats(Call& /*call*/, const v1::GetStatsRequest& /*message*/,
                        v1::GetStatsResponse& response) {
    response = ToProto(node_.Stats());
    return absl::OkStatus();
  }

  absl::Status Pin(Call& call, const v1::PinRequest& message, v1::PinResponse& /*response*/) {
    CUBINET_ASSIGN_OR_RETURN(const Release release, FromProto(message.release()));
    CUBINET_RETURN_IF_ERROR(CheckMayChange(call.grant(), release.name.space()));
    CUBINET_ASSIGN_OR_RETURN(std::vector<Digest> code,
                             DigestsOf(message.code(), kMaxPinnedDigests));
    CUBINET_RETURN_IF_ERROR(cache_.pins().Add(release, std::move(code),
                                              std::bind_front(CheckNewSignatures, release.name)));
    spdlog::info("pinned {} as {}", release.index.Hex(), release.name.Text());
    return absl::OkStatus();
  }

  absl::Status Unpin(Call& call, const v1::UnpinRequest& message, v1::UnpinResponse& /*response*/) {
    CUBINET_ASSIGN_OR_RETURN(const ReleaseName name, FromProto(message.name()));
    CUBINET_RETURN_IF_ERROR(CheckMayChange(call.grant(), name.space()));
    CUBINET_RETURN_IF_ERROR(cache_.pins().Remove(name));
    spdlog::info("unpinned {}", name.Text());
    return absl::OkStatus();
  }

  absl::Status ListReleases(Call& /*call*/, const v1::ListReleasesRequest& message,
                            v1::ListReleasesResponse& response) {
    std::optional<ReleaseName> only;
    if (message.has_name()) {
      CUBINET_ASSIGN_OR_RETURN(only, FromProto(message.name()));
    }
    CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> releases, cache_.pins().List(only));
    for (const Release& release : releases) *response.add_releases() = ToProto(release);
    return absl::OkStatus();
  }

  absl::Status PutEntry(Call& call, const v1::PutEntryRequest& message,
                        v1::PutEntryResponse& /*response*/) {
    CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, FromProto(message.name()));
    CUBINET_RETURN_IF_ERROR(CheckMayChange(call.grant(), name.space()));
    CUBINET_ASSIGN_OR_RETURN(const Digest content, Digest::FromHex(message.digest()));
    CUBINET_RETURN_IF_ERROR(cubinet::PutEntry(cache_, name, content, call.grant().name));
    service_.Count("entry_puts");
    return absl::OkStatus();
  }

  absl::Status GetEntry(Call& /*call*/, const v1::GetEntryRequest& message,
                        v1::GetEntryResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, FromProto(message.name()));
    const absl::StatusOr<Digest> content = cubinet::GetEntry(cache_, name);
    service_.Count(content.ok() ? "entry_hits" : "entry_misses");
    if (content.ok()) response.set_digest(content->Hex());
    return content.status();
  }

  absl::Status ListEntries(Call& call, const v1::ListEntriesRequest& message) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<EntryInfo> entries,
                             cubinet::ListEntries(cache_, FromProto(message.filter())));
    uint64_t bytes = 0;
    for (const EntryInfo& entry : entries) bytes += sizeof entry + entry.name.key().size();
    CUBINET_ASSIGN_OR_RETURN(const MemoryBudget::Lease lease, node_.transfers().Lease(bytes));
    v1::ListEntriesResponse response;
    for (const EntryInfo& entry : entries) {
      *response.add_entries() = ToProto(entry);
      if (response.entries_size() < kEntriesInAMessage) continue;
      CUBINET_RETURN_IF_ERROR(call.Write(response));
      response.Clear();
    }
    return call.Write(response);
  }

  absl::Status RemoveEntry(Call& call, const v1::RemoveEntryRequest& message,
                           v1::RemoveEntryResponse& /*response*/) {
    CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, FromProto(message.name()));
    CUBINET_RETURN_IF_ERROR(CheckMayChange(call.grant(), name.space()));
    return cubinet::RemoveEntry(cache_, name);
  }

  absl::Status RemoveEntries(Call& /*call*/, const v1::RemoveEntriesRequest& message,
                             v1::RemoveEntriesResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(const uint64_t removed,
                             cubinet::RemoveEntries(cache_, FromProto(message.filter())));
    response.set_removed(removed);
    return absl::OkStatus();
  }

  absl::Status Scrub(Call& call, const v1::ScrubRequest& /*message*/, v1::ScrubResponse& response) {
    const uint64_t damaged = node_.Scrub([&] { return !call.context().IsCancelled(); });
    response.set_damaged_entries(damaged);
    return absl::OkStatus();
  }

  absl::Status Backup(Call& /*call*/, const v1::BackupRequest& message,
                      v1::BackupResponse& response) {
    CUBINET_ASSIGN_OR_RETURN(*response.mutable_path(), node_.Backup(message.name()));
    return absl::OkStatus();
  }

  Node& node_;
  CompileService& service_;
  Cache& cache_;
  Downloads downloads_;
  Health health_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateGrpcService(Node& node, CallGuard& guard) {
  return std::make_unique<GrpcService>(node, guard);
}

}  // namespace cubinet
