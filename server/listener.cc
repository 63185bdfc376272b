#include "server/listener.h"

#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "core/access/pem.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
// What a caller may send of a call that nobody reads yet.
constexpr int kLookaheadBytes = 256 << 10;
// Each call has a thread, beyond those that wait in the queue.
constexpr int kSpareThreads = 4096;

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsOf(const ServerConfig& config) {
  if (config.tls_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      config.tls_client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                   : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  CUBINET_ASSIGN_OR_RETURN(const TlsFiles files,
                           TlsFiles::Read(config.tls_client_ca, config.tls_cert, config.tls_key));
  options.pem_key_cert_pairs = {{files.key, files.certificate}};
  options.pem_root_certs = files.authorities;
  return grpc::SslServerCredentials(options);
}

void OpenToAll(const std::string& socket, const ServerConfig& config) {
  chmod(socket.c_str(), 0666);
  // The data folder may have been closed as a whole. Its parts stay so.
  const std::string folder = ParentOf(socket);
  struct stat info{};
  if (RealPath(folder) == RealPath(config.cache.data_dir) && stat(folder.c_str(), &info) == 0)
    chmod(folder.c_str(), info.st_mode | S_IXGRP | S_IXOTH);
}

}  // namespace

absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(const ServerConfig& config,
                                                     const SocketAddress& address,
                                                     grpc::Service& service, int& port) {
  const std::string& shown = config.listen;
  // gRPC would delete the other server's socket.
  if (!address.path().empty() && address.ListeningProcess() != 0)
    return absl::AlreadyExistsError("another server listens on " + shown);
  CUBINET_ASSIGN_OR_RETURN(const auto credentials, CredentialsOf(config));
  gpr_set_log_function(
      [](gpr_log_func_args* event) { spdlog::warn("grpc: {:.300}", event->message); });
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.for_grpc(), credentials, &port);
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Past this, gRPC closes connections, also those of callers who did nothing wrong. Arrivals acts
  // far sooner, so this is the last resort.
  builder.SetResourceQuota(
      grpc::ResourceQuota()
          .Resize(config.transfer_bytes)
          .SetMaxThreads(static_cast<int>(std::min(config.max_queue, 1U << 20)) + kSpareThreads));
  // Probing would open the window for everybody, by as much as the link can carry.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kLookaheadBytes);
  // gRPC would inflate a message whole before it checks the size.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Otherwise a second server could take the same port, and half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  // A Unix socket's mode says who may connect, and it must be closed from the start.
  const mode_t mask = umask(077);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  umask(mask);
  if (server == nullptr) {
    return absl::UnavailableError("cannot listen on " + shown + "; is it in use?");
  }
  if (!address.path().empty() && !config.serves_own_user_only()) OpenToAll(address.path(), config);
  spdlog::info("listening on {}", address.path().empty()
                                      ? absl::StrCat(shown.substr(0, shown.rfind(':') + 1), port)
                                      : shown);
  return server;
}

}  // namespace cubinet
