#include "server/grpc_service.h"

#include "base/status.h"
#include "cubinet/v1/service.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"
#include "proto/normalize.h"

namespace cubinet {
namespace {

using grpc::ServerContext;

constexpr size_t kMaxResponseBytes = size_t{3} << 20;
constexpr size_t kMaxClientBytes = 128;

v1::Result ToResponse(const Result& result, const v1::CompileRequest& request) {
  v1::Result message = ToProto(result, /*with_content=*/false);
  if (!result.artifact.ok()) return message;
  const size_t size = result.artifact->content.size();
  if (message.ByteSizeLong() + size <= kMaxResponseBytes &&
      (!request.has_max_inline_bytes() || size <= request.max_inline_bytes())) {
    message.mutable_artifact()->set_content(result.artifact->content);
  }
  return message;
}

class GrpcService final : public v1::Cubinet::Service {
 public:
  GrpcService(CompileService& service, Pins& pins, Activity& activity)
      : service_(service), pins_(pins), activity_(activity) {}

  grpc::Status Compile(ServerContext* context, const v1::CompileRequest* message,
                       v1::CompileResponse* response) override {
    return Handle(
        [&] { return CompileInto(*context, *message, nullptr, *response->mutable_result()); });
  }

  grpc::Status CompileWithProgress(ServerContext* context, const v1::CompileRequest* message,
                                   grpc::ServerWriter<v1::CompileEvent>* events) override {
    const auto progress = [events](absl::string_view stage, absl::string_view target) {
      v1::CompileEvent event;
      event.mutable_progress()->set_stage(std::string(stage));
      event.mutable_progress()->set_target(std::string(target));
      events->Write(event);
    };
    return Handle([&] {
      v1::CompileEvent last;
      CUBINET_RETURN_IF_ERROR(CompileInto(*context, *message, progress, *last.mutable_result()));
      events->WriteLast(last, {});
      return absl::OkStatus();
    });
  }

  grpc::Status Lookup(ServerContext* /*context*/, const v1::CompileRequest* message,
                      v1::CompileResponse* response) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message->request()));
      CUBINET_ASSIGN_OR_RETURN(const Result result, service_.Lookup(std::move(request)));
      *response->mutable_result() = ToResponse(result, *message);
      return absl::OkStatus();
    });
  }

  grpc::Status Explain(ServerContext* /*context*/, const v1::CompileRequest* message,
                       v1::ExplainResponse* response) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message->request()));
      CUBINET_ASSIGN_OR_RETURN(const Explanation explanation, service_.Explain(std::move(request)));
      *response = ToProto(explanation);
      return absl::OkStatus();
    });
  }

  grpc::Status GetRequest(ServerContext* /*context*/, const v1::GetRequestRequest* message,
                          v1::GetRequestResponse* response) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Digest key, Digest::FromHex(message->key()));
      CUBINET_ASSIGN_OR_RETURN(const Request request, service_.GetRequest(key));
      *response->mutable_request() = ToProto(request);
      return absl::OkStatus();
    });
  }

  grpc::Status FindMissing(ServerContext* /*context*/, const v1::FindMissingRequest* message,
                           v1::FindMissingResponse* response) override {
    return Handle([&]() -> absl::Status {
      for (const std::string& hex : message->digests()) {
        CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(hex));
        if (!service_.HasInput(digest)) response->add_digests(hex);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Upload(ServerContext* /*context*/, grpc::ServerReader<v1::UploadRequest>* chunks,
                      v1::UploadResponse* /*response*/) override {
    return Handle([&]() -> absl::Status {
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
      return absl::OkStatus();
    });
  }

  grpc::Status Fetch(ServerContext* /*context*/, const v1::FetchRequest* message,
                     grpc::ServerWriter<v1::FetchResponse>* chunks) override {
    return Handle([&]() -> absl::Status {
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

  grpc::Status ListToolchains(ServerContext* /*context*/, const v1::ListToolchainsRequest* message,
                              v1::ListToolchainsResponse* response) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Catalog catalog,
                               service_.ListToolchains(message->identify_llvm()));
      *response = ToProto(catalog);
      return absl::OkStatus();
    });
  }

  grpc::Status GetStats(ServerContext* /*context*/, const v1::GetStatsRequest* /*message*/,
                        v1::GetStatsResponse* response) override {
    return Handle([&] {
      *response = ToProto(service_.Stats());
      return absl::OkStatus();
    });
  }

  grpc::Status Pin(ServerContext* /*context*/, const v1::PinRequest* message,
                   v1::PinResponse* /*response*/) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const Release release, FromProto(message->release()));
      std::vector<Digest> code;
      for (const std::string& hex : message->code()) {
        CUBINET_ASSIGN_OR_RETURN(code.emplace_back(), Digest::FromHex(hex));
      }
      return pins_.Add(release, std::move(code));
    });
  }

  grpc::Status Unpin(ServerContext* /*context*/, const v1::UnpinRequest* message,
                     v1::UnpinResponse* /*response*/) override {
    return Handle([&]() -> absl::Status {
      CUBINET_ASSIGN_OR_RETURN(const ReleaseName name, FromProto(message->name()));
      return pins_.Remove(name);
    });
  }

  grpc::Status ListReleases(ServerContext* /*context*/, const v1::ListReleasesRequest* message,
                            v1::ListReleasesResponse* response) override {
    return Handle([&]() -> absl::Status {
      std::optional<ReleaseName> only;
      if (message->has_name()) {
        CUBINET_ASSIGN_OR_RETURN(only, FromProto(message->name()));
      }
      CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> releases, pins_.List(only));
      for (const Release& release : releases) *response->add_releases() = ToProto(release);
      return absl::OkStatus();
    });
  }

 private:
  template <typename Handler>
  grpc::Status Handle(Handler handler) {
    const Activity::Call call(activity_);
    return ToGrpc(handler());
  }

  absl::Status CompileInto(const ServerContext& context, const v1::CompileRequest& message,
                           ProgressCallback progress, v1::Result& response) {
    CUBINET_ASSIGN_OR_RETURN(Request request, FromProto(message.request()));
    const Caller caller{
        [&] { return context.IsCancelled(); }, std::move(progress), PriorityOf(message),
        message.client().empty() ? context.peer() : message.client().substr(0, kMaxClientBytes)};
    CUBINET_ASSIGN_OR_RETURN(const Result result,
                             service_.Compile(std::move(request), caller, message.rebuild()));
    response = ToResponse(result, message);
    return absl::OkStatus();
  }

  CompileService& service_;
  Pins& pins_;
  Activity& activity_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateGrpcService(CompileService& service, Pins& pins,
                                                 Activity& activity) {
  return std::make_unique<GrpcService>(service, pins, activity);
}

}  // namespace cubinet
