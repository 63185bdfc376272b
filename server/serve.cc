#include "server/serve.h"

#include <grpc/grpc.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/service_type.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/unix_socket.h"
#include "server/daemon.h"
#include "server/grpc_service.h"
#include "server/listener.h"
#include "server/log.h"
#include "server/metrics.h"

namespace cubinet {
namespace {

// Another installation wants the per-user server's place. Running calls end by their own deadlines.
constexpr int kHandOverSignal = SIGUSR1;
constexpr std::chrono::hours kHandOverTime{24};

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

  // Large buffers then go back to the system, where each thread's heap would keep them.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);

  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, kHandOverSignal);
  sigprocmask(SIG_BLOCK, &stop, nullptr);

  return stop;
}

// Takes no new call, and lets the running ones end. A second signal ends the process.
void Drain(grpc::Server& server, Cache& cache, std::chrono::seconds limit,
           const sigset_t& stop_signals, const std::function<void()>& meanwhile) {
  spdlog::info("draining, for at most {} s", limit.count());
  const Ticker impatience(std::chrono::milliseconds(100), [&] {
    if (const timespec now{}; sigtimedwait(&stop_signals, nullptr, &now) > 0) _exit(0);
    meanwhile();
  });
  const auto deadline = std::chrono::system_clock::now() + limit;
  server.Shutdown(deadline);
  cache.ShareAll(
      std::chrono::ceil<std::chrono::seconds>(deadline - std::chrono::system_clock::now()));
}

}  // namespace

absl::Status Serve(const ServerConfig& config) {
  // Open until the process ends, or the parent could end before a failure has been printed.
  static Fd parent;
  if (config.per_user) {
    CUBINET_ASSIGN_OR_RETURN(parent, Detach());
  }
  const sigset_t stop_signals = PrepareProcess();
  StartLog(config.json_log);
  CUBINET_ASSIGN_OR_RETURN(const std::unique_ptr<Node> node, Node::Open(config));
  CUBINET_ASSIGN_OR_RETURN(const SocketAddress address, SocketAddress::Open(config.listen));
  // A per-user server may never see MLIR, and its first caller is waiting.
  const std::jthread warm_up([&] { node->compiles().WarmUp(/*with_llvm=*/!config.per_user); });
  std::atomic<bool> takes_calls = false;
  const auto readiness = [&] {
    if (!takes_calls) return absl::UnavailableError("the server is starting or draining");
    return node->compiles().CheckSandbox().status();
  };
  std::shared_ptr<void> metrics;
  if (!config.metrics.empty()) {
    CUBINET_ASSIGN_OR_RETURN(
        metrics, ServeMetrics(config.metrics, [&] { return node->Stats(); }, readiness));
  }
  CallGuard guard(*node, config);
  const std::unique_ptr<grpc::Service> handlers = CreateGrpcService(*node, guard);
  int port = 0;
  CUBINET_ASSIGN_OR_RETURN(const auto server, Listen(config, address, *handlers, port));
  guard.SetPort(port);
  takes_calls = true;
  const std::string socket_stamp = FileStamp(address.path());
  const std::string lock_path = DataLockPath(config.cache.data_dir);
  const std::string lock_stamp = FileStamp(lock_path);
  if (config.per_user)
    AnnounceReady(std::move(parent), JoinPath(config.cache.data_dir, "cubinetd.log"));

  const timespec tick{.tv_sec = 0, .tv_nsec = 500'000'000};
  const std::chrono::seconds idle_limit(config.idle_exit_seconds);
  int received = 0;
  while (true) {
    // The cache folder was deleted, and may be another server's by now: write nothing more there.
    if (config.per_user && (socket_stamp.empty() || FileStamp(address.path()) != socket_stamp))
      _exit(0);
    received = sigtimedwait(&stop_signals, nullptr, &tick);
    if (received >= 0) break;
    if (idle_limit.count() != 0 && guard.activity().IdleFor(idle_limit)) break;
  }

  takes_calls = false;
  const bool hands_over = config.per_user && received == kHandOverSignal;
  const std::chrono::seconds limit =
      hands_over ? kHandOverTime : std::chrono::seconds(config.drain_seconds);
  Drain(*server, node->cache(), limit, stop_signals, [&] {
    if (config.per_user && FileStamp(lock_path) != lock_stamp) _exit(0);
    // gRPC would wait up to 20 s for an idle client to notice.
    if (hands_over && guard.activity().IdleFor(std::chrono::seconds(1)))
      grpc_server_cancel_all_calls(server->c_server());
  });

  return absl::OkStatus();
}

}  // namespace cubinet
