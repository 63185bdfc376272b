#include "server/serve.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/unix_socket.h"
#include "server/daemon.h"
#include "server/grpc_service.h"

namespace cubinet {
namespace {

constexpr const char* kServiceName = "cubinet.v1.Cubinet";
// NOT_SERVING while new results cannot be stored. The service itself goes on.
constexpr const char* kStoreHealthName = "cubinet.v1.Store";
constexpr int kMaxMessageBytes = 64 << 20;
constexpr std::chrono::seconds kShutdownGrace{5};

sigset_t PrepareProcess() {
  // Every waiting client holds a descriptor.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 65536);
  setrlimit(RLIMIT_NOFILE, &files);
  // Workers inherit this, and it decides how deep a compiler can recurse.
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min<rlim_t>(stack.rlim_max, 8 << 20);
  setrlimit(RLIMIT_STACK, &stack);

  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("cubinetd"));
  return stop;
}

absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(const std::string& shown,
                                                     const SocketAddress& address,
                                                     grpc::Service& service) {
  // gRPC would delete the other server's socket.
  if (!address.path().empty() && address.ListeningProcess() != 0) {
    return absl::AlreadyExistsError("another server listens on " + shown);
  }
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address.for_grpc(), grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise a second server could take the same port, and half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return absl::UnavailableError("cannot listen on " + shown + "; is it in use?");
  }
  server->GetHealthCheckService()->SetServingStatus(kServiceName, true);
  spdlog::info("listening on {}", address.path().empty()
                                      ? absl::StrCat(shown.substr(0, shown.rfind(':') + 1), port)
                                      : shown);
  return server;
}

}  // namespace

absl::Status Serve(const ServerConfig& config) {
  Fd parent;
  if (config.per_user) {
    CUBINET_ASSIGN_OR_RETURN(parent, Detach());
  }
  const sigset_t stop_signals = PrepareProcess();
  CUBINET_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(config.data_dir));
  CUBINET_ASSIGN_OR_RETURN(const SocketAddress address, SocketAddress::Open(config.listen));
  CompileService service(config.engine, *store);
  // A per-user server may never see MLIR, and its first caller is waiting.
  const std::jthread warm_up([&] { service.WarmUp(/*with_llvm=*/!config.per_user); });
  Pins pins(config.data_dir, *store);
  Activity activity;
  const std::unique_ptr<grpc::Service> handlers = CreateGrpcService(service, pins, activity);
  CUBINET_ASSIGN_OR_RETURN(const auto server, Listen(config.listen, address, *handlers));
  const std::string socket_stamp = FileStamp(address.path());
  if (config.per_user) AnnounceReady(std::move(parent), JoinPath(config.data_dir, "cubinetd.log"));

  const timespec tick{.tv_sec = 0, .tv_nsec = 500'000'000};
  const std::chrono::seconds idle_limit(config.idle_exit_seconds);
  do {
    store->Recover();
    server->GetHealthCheckService()->SetServingStatus(kStoreHealthName, store->Problem().empty());
    // The cache folder was deleted, and may be another server's by now: write nothing more there.
    if (config.per_user && FileStamp(address.path()) != socket_stamp) _exit(0);
  } while (sigtimedwait(&stop_signals, nullptr, &tick) < 0 &&
           (idle_limit.count() == 0 || !activity.IdleFor(idle_limit)));

  spdlog::info("stopping");
  server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  return absl::OkStatus();
}

}  // namespace cubinet
