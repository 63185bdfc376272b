#pragma once

#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/method_handler.h>

#include <functional>
#include <list>
#include <string>

#include "core/base/status.h"
#include "proto/grpc_status.h"
#include "server/call.h"
#include "server/call_guard.h"

namespace cubinet {

// A gRPC service whose calls pass the CallGuard before anything of them is read. gRPC would receive
// and parse the message of a plain call first, so each is registered as a stream of raw messages,
// which looks the same on the wire.
class GuardedService : public grpc::Service {
 protected:
  using Handle = std::function<absl::Status(Call&)>;

  GuardedService(CallGuard& guard, Transfers& transfers) : guard_(guard), transfers_(transfers) {}

  // `name` is the method's in service.proto, or the whole path of another service's method.
  void AddStream(const char* name, Role needed, const Handle& handle) {
    AddRaw(name, [=, this](grpc::ServerContext& context, Call::Stream& stream) {
      return guard_.Pass(context, needed, [&](const Grant& grant) {
        Call call(context, stream, grant, transfers_);
        return handle(call);
      });
    });
  }

  // One that only the nodes of a fleet may call.
  void AddForNodes(const char* name, const Handle& handle) {
    AddRaw(name, [=, this](grpc::ServerContext& context, Call::Stream& stream) {
      return guard_.PassNode(context, [&](const Grant& grant) {
        Call call(context, stream, grant, transfers_);
        return handle(call);
      });
    });
  }

  // One that anybody may call. What it reads is bounded as for any other.
  void AddOpen(const char* name, const Handle& handle) {
    AddRaw(name, [=, this](grpc::ServerContext& context, Call::Stream& stream) {
      const Grant nobody;
      Call call(context, stream, nobody, transfers_);
      return ToGrpc(handle(call));
    });
  }

  // One request, and any number of answers.
  template <typename Service, typename Request>
  void Add(const char* name, Role needed, absl::Status (Service::*method)(Call&, const Request&)) {
    AddStream(name, needed, [=, this](Call& call) {
      Request request;
      CUBINET_RETURN_IF_ERROR(call.ReadRequest(request));
      return (static_cast<Service*>(this)->*method)(call, request);
    });
  }

  // One request, and one answer.
  template <typename Service, typename Request, typename Response>
  void Add(const char* name, Role needed,
           absl::Status (Service::*method)(Call&, const Request&, Response&)) {
    AddStream(name, needed, [=, this](Call& call) {
      Request request;
      Response response;
      CUBINET_RETURN_IF_ERROR(call.ReadRequest(request));
      CUBINET_RETURN_IF_ERROR((static_cast<Service*>(this)->*method)(call, request, response));
      return call.WriteLast(response);
    });
  }

 private:
  void AddRaw(const char* name,
              const std::function<grpc::Status(grpc::ServerContext&, Call::Stream&)>& serve) {
    const auto adapted = [serve](GuardedService* /*service*/, grpc::ServerContext* context,
                                 Call::Stream* stream) { return serve(*context, *stream); };
    using Handler =
        grpc::internal::BidiStreamingHandler<GuardedService, grpc::ByteBuffer, grpc::ByteBuffer>;
    const std::string& path =
        paths_.emplace_back(absl::StrCat(name[0] == '/' ? "" : "/cubinet.v1.Cubinet/", name));
    // The service owns both.
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, new Handler(adapted, this)));
  }

  CallGuard& guard_;
  Transfers& transfers_;
  // gRPC keeps pointers to them.
  std::list<std::string> paths_;
};

}  // namespace cubinet
