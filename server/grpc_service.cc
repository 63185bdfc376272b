#include "server/grpc_service.h"

#include <spdlog/spdlog.h>

#include "base/status.h"
#include "cubinet/v1/service.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"
#include "proto/normalize.h"
#include "server/entries.h"

namespace cubinet {
namespace {

using grpc::ServerContext;

constexpr size_t kMaxResponseBytes = size_t{3} << 20;
constexpr size_t kMaxClientBytes = 128;
constexpr int kMaxAskedDigests = 200'000;
constexpr int kMaxPinnedDigests = 1'000'000;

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
    CUBINET_ASSIGN_OR_RETURN(digests.emplace_back(), Digest::FromHex(hex));
  }
  return digests;
}

class GrpcService final : public v1::Cubinet::Service {
 public:
  GrpcService(Node& node, Gate& gate)
      : node_(node), gate_(gate), service_(node.compiles()), pins_(node.cache().pins()) {}

  grpc::Status Compile(ServerContext* context, const v1::CompileRequest* message,
                       v1::CompileResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& grant) {
      return CompileInto(*context, grant, *message, nullptr, *response->mutable_result());
    });
  }

  grpc::Status CompileWithProgress(ServerContext* context, const v1::CompileRequest* message,
                                   grpc::ServerWriter<v1::CompileEvent>* events) override {
    const auto progress = [events](absl::string_view stage, absl::string_view target) {
      v1::CompileEvent event;
      event.mutable_progress()->set_stage(std::string(stage));
      event.mutable_progress()->set_target(std::string(target));
      events->Write(event);
    };
    return gate_.Pass(*context, Role::kRead, [&](const Grant& grant) {
      v1::CompileEvent last;
      CUBINET_RETURN_IF_ERROR(
          CompileInto(*context, grant, *message, progress, *last.mutable_result()));
      events->WriteLast(last, {});
      return absl::OkStatus();
    });
  }

  grpc::Status Lookup(ServerContext* context, const v1::CompileRequest* message,
                      v1::CompileResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message->request()));
      CUBINET_ASSIGN_OR_RETURN(const Result result, service_.Lookup(std::move(request)));
      *response->mutable_result() = ToResponse(result, *message);
      return absl::OkStatus();
    });
  }

  grpc::Status Explain(ServerContext* context, const v1::CompileRequest* message,
                       v1::ExplainResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message->request()));
      CUBINET_ASSIGN_OR_RETURN(const Explanation explanation, service_.Explain(std::move(request)));
      *response = ToProto(explanation);
      return absl::OkStatus();
    });
  }

  grpc::Status GetRequest(ServerContext* context, const v1::GetRequestRequest* message,
                          v1::GetRequestResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Digest key, Digest::FromHex(message->key()));
      CUBINET_ASSIGN_OR_RETURN(const Request request, service_.GetRequest(key));
      *response->mutable_request() = ToProto(request);
      return absl::OkStatus();
    });
  }

  grpc::Status FindMissing(ServerContext* context, const v1::FindMissingRequest* message,
                           v1::FindMissingResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(std::vector<Digest> digests,
                               DigestsOf(message->digests(), kMaxAskedDigests));
      for (const Digest& digest : node_.cache().Missing(std::move(digests)))
        response->add_digests(digest.Hex());
      return absl::OkStatus();
    });
  }

  grpc::Status Upload(ServerContext* context, grpc::ServerReader<v1::UploadRequest>* chunks,
                      v1::UploadResponse* /*response*/) override {
    return gate_.Pass(*context, Role::kCompile, [&](const Grant& /*grant*/) -> absl::Status {
      v1::UploadRequest message;
      for (bool more = chunks->Read(&message); more;) {
        CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message.digest()));
        std::string content;
        do {
          content += message.chunk();
          if (content.size() > kMaxInputBytes) {
            return Rejected("an input is larger than ", kMaxInputBytes >> 20, " MiB");
          }
          more = chunks->Read(&message);
        } while (more && message.digest().empty());
        CUBINET_RETURN_IF_ERROR(service_.StoreInput(digest, content));
      }
      node_.cache().Share();
      return absl::OkStatus();
    });
  }

  grpc::Status Fetch(ServerContext* context, const v1::FetchRequest* message,
                     grpc::ServerWriter<v1::FetchResponse>* chunks) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(message->digest()));
      CUBINET_ASSIGN_OR_RETURN(const std::string content, service_.Fetch(digest));
      if (message->offset() > content.size()) {
        return Rejected("offset ", message->offset(), " is past the end, ", content.size());
      }
      for (size_t at = message->offset(); at < content.size(); at += kChunkBytes) {
        v1::FetchResponse response;
        response.set_chunk(content.substr(at, kChunkBytes));
        if (!chunks->Write(response)) return absl::CancelledError("the caller has gone");
      }
      return absl::OkStatus();
    });
  }

  grpc::Status ListToolchains(ServerContext* context, const v1::ListToolchainsRequest* message,
                              v1::ListToolchainsResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Catalog catalog,
                               service_.ListToolchains(message->identify_llvm()));
      *response = ToProto(catalog);
      return absl::OkStatus();
    });
  }

  grpc::Status GetStats(ServerContext* context, const v1::GetStatsRequest* /*message*/,
                        v1::GetStatsResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) {
      *response = ToProto(node_.Stats());
      return absl::OkStatus();
    });
  }

  grpc::Status Pin(ServerContext* context, const v1::PinRequest* message,
                   v1::PinResponse* /*response*/) override {
    return gate_.Pass(*context, Role::kPublish, [&](const Grant& grant) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Release release, FromProto(message->release()));
      CUBINET_RETURN_IF_ERROR(CheckMayChange(grant, release.name.space()));
      CUBINET_ASSIGN_OR_RETURN(std::vector<Digest> code,
                               DigestsOf(message->code(), kMaxPinnedDigests));
      CUBINET_RETURN_IF_ERROR(pins_.Add(release, std::move(code)));
      spdlog::info("pinned {} as {}", release.index.Hex(), release.name.Text());
      return absl::OkStatus();
    });
  }

  grpc::Status Unpin(ServerContext* context, const v1::UnpinRequest* message,
                     v1::UnpinResponse* /*response*/) override {
    return gate_.Pass(*context, Role::kPublish, [&](const Grant& grant) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const ReleaseName name, FromProto(message->name()));
      CUBINET_RETURN_IF_ERROR(CheckMayChange(grant, name.space()));
      CUBINET_RETURN_IF_ERROR(pins_.Remove(name));
      spdlog::info("unpinned {}", name.Text());
      return absl::OkStatus();
    });
  }

  grpc::Status ListReleases(ServerContext* context, const v1::ListReleasesRequest* message,
                            v1::ListReleasesResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      std::optional<ReleaseName> only;
      if (message->has_name()) {
        CUBINET_ASSIGN_OR_RETURN(only, FromProto(message->name()));
      }
      CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> releases, pins_.List(only));
      for (const Release& release : releases) *response->add_releases() = ToProto(release);
      return absl::OkStatus();
    });
  }

  grpc::Status PutEntry(ServerContext* context, const v1::PutEntryRequest* message,
                        v1::PutEntryResponse* /*response*/) override {
    return gate_.Pass(*context, Role::kCompile, [&](const Grant& grant) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const EntryName name, FromProto(message->name()));
      CUBINET_RETURN_IF_ERROR(CheckMayChange(grant, name.space()));
      CUBINET_ASSIGN_OR_RETURN(const Digest content, Digest::FromHex(message->digest()));
      CUBINET_RETURN_IF_ERROR(cubinet::PutEntry(node_.cache(), name, content));
      service_.Count("entry_puts");
      return absl::OkStatus();
    });
  }

  grpc::Status GetEntry(ServerContext* context, const v1::GetEntryRequest* message,
                        v1::GetEntryResponse* response) override {
    return gate_.Pass(*context, Role::kRead, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const EntryName name, FromProto(message->name()));
      const absl::StatusOr<Digest> content = cubinet::GetEntry(node_.cache(), name);
      service_.Count(content.ok() ? "entry_hits" : "entry_misses");
      if (content.ok()) response->set_digest(content->Hex());
      return content.status();
    });
  }

  grpc::Status Scrub(ServerContext* context, const v1::ScrubRequest* /*message*/,
                     v1::ScrubResponse* response) override {
    return gate_.Pass(*context, Role::kAdmin, [&](const Grant& /*grant*/) {
      response->set_damaged_entries(node_.Scrub([&] { return !context->IsCancelled(); }));
      return absl::OkStatus();
    });
  }

  grpc::Status Backup(ServerContext* context, const v1::BackupRequest* message,
                      v1::BackupResponse* response) override {
    return gate_.Pass(*context, Role::kAdmin, [&](const Grant& /*grant*/) -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(*response->mutable_path(), node_.Backup(message->name()));
      return absl::OkStatus();
    });
  }

 private:
  absl::Status CompileInto(const ServerContext& context, const Grant& grant,
                           const v1::CompileRequest& message, ProgressCallback progress,
                           v1::Result& response) {
    CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message.request()));
    if (const absl::Status refusal = CheckRole(grant, Role::kCompile); !refusal.ok()) {
      CUBINET_ASSIGN_OR_RETURN(const Result cached, service_.Lookup(std::move(request)));
      if (message.rebuild() || !cached.artifact.ok())
        return WithContext(refusal, "a compiler would have to run");
      response = ToResponse(cached, message);
      return absl::OkStatus();
    }
    const Caller caller{
        [&] { return context.IsCancelled(); }, std::move(progress), PriorityOf(message),
        message.client().empty() ? context.peer() : message.client().substr(0, kMaxClientBytes)};
    CUBINET_ASSIGN_OR_RETURN(Result result,
                             service_.Compile(std::move(request), caller, message.rebuild()));
    response = ToResponse(std::move(result), message);
    return absl::OkStatus();
  }

  Node& node_;
  Gate& gate_;
  CompileService& service_;
  Pins& pins_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateGrpcService(Node& node, Gate& gate) {
  return std::make_unique<GrpcService>(node, gate);
}

}  // namespace cubinet
