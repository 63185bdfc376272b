#include "server/fleet/proxy.h"

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/access/pem.h"
#include "core/base/status.h"
#include "core/base/ticker.h"
#include "core/base/unix_socket.h"
#include "cubinet/fleet/v1/fleet.grpc.pb.h"
#include "proto/grpc_status.h"

namespace cubinet {
namespace {

using Clock = std::chrono::steady_clock;

// A job is out of its own node's queue until the first answer, so that must come soon.
constexpr std::chrono::seconds kFirstSilence{3};
constexpr std::chrono::seconds kLaterSilence{20};
constexpr std::chrono::milliseconds kCheck{100};
constexpr int kMaxReceiveBytes = 256 << 20;
constexpr int kMaxReconnectMilliseconds = 5000;

}  // namespace

struct Proxy::Channel {
  fleet::v1::Fleet::Stub stub;
  std::string token;
};

class Proxy::Stream {
 public:
  Stream(Channel& channel, std::function<bool()> cancelled)
      : watchdog_(kCheck, [this, cancelled = std::move(cancelled)] {
          if (Clock::now() > deadline_.load()) was_silent_ = true;
          if (was_silent_ || cancelled()) context_.TryCancel();
        }) {
    context_.AddMetadata("authorization", "Bearer " + channel.token);
    stream_ = channel.stub.TakeWork(&context_);
  }

  // nginx keeps its connection to the other node only after a call that both sides have ended.
  ~Stream() { End().IgnoreError(); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  absl::Status Write(const FleetMessage& message) {
    if (has_ended_ || !stream_->Write(message)) return End();
    if (!message.has_offer()) deadline_ = Clock::now() + kLaterSilence;
    return absl::OkStatus();
  }

  absl::StatusOr<FleetMessage> Read() {
    FleetMessage message;
    if (has_ended_ || !stream_->Read(&message)) return End();
    deadline_ = Clock::now() + kLaterSilence;
    return message;
  }

 private:
  // Why nothing more can be said.
  absl::Status End() {
    if (std::exchange(has_ended_, true)) return absl::UnavailableError("the call has ended");
    deadline_ = Clock::now() + kFirstSilence;
    stream_->WritesDone();
    const absl::Status status = FromGrpc(stream_->Finish());
    if (was_silent_) return absl::UnavailableError("a node has stopped answering");
    return absl::UnavailableError(status.ok() ? "a node has ended the call early"
                                              : status.message());
  }

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<FleetMessage, FleetMessage>> stream_;
  bool has_ended_ = false;
  std::atomic<Clock::time_point> deadline_ = Clock::now() + kFirstSilence;
  std::atomic<bool> was_silent_ = false;
  // Last, since its thread uses the others.
  Ticker watchdog_;
};

absl::StatusOr<std::unique_ptr<Proxy>> Proxy::Open(const std::string& address,
                                                   const std::string& authorities_path,
                                                   const std::string& token) {
  const std::string lower = absl::AsciiStrToLower(address);
  absl::string_view target = absl::StripSuffix(lower, "/");
  const bool is_tls = absl::ConsumePrefix(&target, "https://");
  const bool has_scheme = is_tls || absl::ConsumePrefix(&target, "http://");
  if (!has_scheme || absl::StartsWith(target, "unix:") ||
      !SocketAddress::Open(std::string(target)).ok())
    return Rejected("--fleet-proxy is https://HOST:PORT or http://HOST:PORT, not '", address, "'");
  CUBINET_ASSIGN_OR_RETURN(const TlsFiles files, TlsFiles::Read(authorities_path, "", ""));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReceiveBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectMilliseconds);
  const auto credentials =
      is_tls ? grpc::SslCredentials({files.authorities}) : grpc::InsecureChannelCredentials();
  const auto channel = grpc::CreateCustomChannel(std::string(target), credentials, arguments);
  return std::unique_ptr<Proxy>(new Proxy(
      address, std::make_unique<Channel>(Channel{fleet::v1::Fleet::Stub(channel), token})));
}

Proxy::Proxy(std::string address, std::unique_ptr<Channel> channel)
    : address_(std::move(address)), channel_(std::move(channel)) {}

Proxy::~Proxy() = default;

Conversation Proxy::Call(std::function<bool()> cancelled) {
  const auto stream = std::make_shared<Stream>(*channel_, std::move(cancelled));
  return {.write = [stream](const FleetMessage& message) { return stream->Write(message); },
          .read = [stream] { return stream->Read(); }};
}

}  // namespace cubinet
