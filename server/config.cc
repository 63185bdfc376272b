#include "server/config.h"

#include "absl/strings/match.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/unix_socket.h"

namespace cubinet {
namespace {

constexpr uint32_t kPerUserIdleSeconds = 600;
// This is short because a client waits for a per-user server to stop.
constexpr uint32_t kPerUserDrainSeconds = 5;
constexpr uint64_t kMinStoreBytes = uint64_t{16} << 20;
// A quarter of --transfer-memory must hold the largest message.
constexpr uint64_t kMinTransferBytes = uint64_t{384} << 20;

}  // namespace

ServerOptions::ServerOptions(CommandLine& command)
    : job_timeout_(static_cast<uint32_t>(config_.engine.limits.time.count())) {
  EngineSettings& engine = config_.engine;
  command.Option("--listen", "ADDRESS", config_.listen,
                 "HOST:PORT or unix:PATH (127.0.0.1:7455). Port 0 takes a free one");
  command.Option("--data-dir", "DIR", config_.cache.data_dir, "Where the cache is kept; required");
  command.ConfigOption("--config", "A TOML file of these options, e.g. job-timeout = 60");
  command.Option("--toolchain-dir", "DIR", engine.toolchain_dirs,
                 "Where toolchains are (as for `cubinet toolchain`)");
  command.Option("--default-toolchain", "NAME", engine.default_toolchain,
                 "For requests that name none (cuda-13.0, or the only one)");
  command.Option("--idle-exit", "SECONDS", config_.idle_exit_seconds,
                 "Stop after so long without a call");
  command.Flag("--per-user", config_.per_user, "Go into the background; `cubinet` passes this");

  command.Option("--drain", "SECONDS", config_.drain_seconds,
                 "Time for running calls after SIGTERM (60)");
  command.Option("--metrics", "HOST:PORT", config_.metrics, "Serve Prometheus metrics there");
  command.Option("--log-format", "FORMAT", log_format_, "text or json");

  command.Section("Storage");
  command.SizeOption("--max-size", config_.cache.max_bytes, "Of the data folder (20GiB)");
  command.NonEmptyOption("--bucket", "URL", config_.cache.bucket,
                         "s3://BUCKET/PREFIX, shared by a fleet");
  command.NonEmptyOption("--bucket-key-file", "FILE", config_.cache.bucket_key_file,
                         "The secret that authenticates the bucket's records");
  command.Option("--scrub-every", "SECONDS", config_.scrub_seconds,
                 "Verify all data so often (86400); 0 for never");
  command.Option("--backup-dir", "DIR", config_.backup_dir, "Where `cubinet backup` may write");
  command.NonEmptyOption("--restore", "BACKUP", config_.restore,
                         "Fill an empty data folder, and exit");

  command.Section("Access");
  command.NonEmptyOption("--tls-cert", "FILE", config_.tls_cert,
                         "The server's certificate chain, as PEM");
  command.NonEmptyOption("--tls-key", "FILE", config_.tls_key, "Its private key");
  command.NonEmptyOption("--tls-client-ca", "FILE", config_.tls_client_ca,
                         "Require a client certificate that one of these has signed");
  command.NonEmptyOption("--access", "FILE", config_.access_file,
                         "Who may do what; see `cubinet token`");
  command.Flag("--allow-insecure", config_.allow_insecure,
               "Do without TLS; with no --access, make everybody an admin");
  command.Option("--max-rate", "N", config_.max_rate, "Calls a second under one name (100000)");
  command.SizeOption("--transfer-memory", config_.transfer_bytes,
                     "Memory for all that is being received or sent (1GiB)");

  command.Section("Jobs");
  command.Option("--max-queue", "N", config_.max_queue,
                 "Requests that run or wait for a compiler (2048)");
  command.NonEmptyOption("--fleet-proxy", "URL", config_.fleet_proxy,
                         "Send jobs that wait to other nodes, through the fleet's proxy");
  command.NonEmptyOption("--fleet-proxy-ca", "FILE", config_.fleet_proxy_ca,
                         "Who has signed that proxy's certificate (the system's authorities)");
  command.Option("--jobs", "N", engine.jobs, "Compilers at once (one for each core)");
  command.SizeOption("--memory", engine.memory_bytes,
                     "Memory for all compilers (3/4 of the machine's or container's)");
  command.Option("--job-timeout", "SECONDS", job_timeout_, "Time for one compiler (600)");
  command.SizeOption("--job-memory", engine.limits.memory_bytes, "Memory for one compiler (16GiB)");
  command.SizeOption("--job-output", engine.limits.output_bytes, "Output of one compiler (512MiB)");
  command.Option("--job-nice", "0..19", engine.limits.niceness,
                 "The compilers' nice value; 19 keeps hits quick on a machine of its own (0)");
  command.SizeOption("--pch-memory", engine.precompiled_header_bytes,
                     "Memory for precompiled headers (2GiB); 0 for none");
  command.SizeOption("--paused-memory", engine.paused_bytes,
                     "How much of --memory paused front ends may take (half); 0 for none");
  command.Option("--sandbox", "MODE", sandbox_, "auto, landlock, namespaces or unconfined");
  command.Examples(R"(
  cubinetd --data-dir /var/cache/cubinet
  cubinetd --data-dir data --listen unix:cubinet.sock --jobs 8 --job-timeout 120)");
}

absl::Status ServerOptions::CheckExposure() const {
  const bool tls = !config_.tls_cert.empty();
  const bool has_key = !config_.tls_key.empty();
  const bool has_client_ca = !config_.tls_client_ca.empty();
  if (tls != has_key || (has_client_ca && !tls))
    return Rejected("--tls-cert and --tls-key go together, and --tls-client-ca needs both");
  absl::Status address = SocketAddress::Open(config_.listen).status();
  if (absl::IsInvalidArgument(address)) return address;
  const bool is_protected = tls && !config_.access_file.empty();
  if (config_.allow_insecure || IsLocalAddress(config_.listen) || is_protected)
    return absl::OkStatus();
  return Rejected("other machines can reach ", config_.listen,
                  ": give --tls-cert, --tls-key and --access, or else --allow-insecure");
}

absl::StatusOr<ServerConfig> ServerOptions::Finish() const {
  ServerConfig config = config_;
  EngineSettings& engine = config.engine;
  if (config.cache.data_dir.empty()) return Rejected("--data-dir is required; see cubinetd --help");
  if (job_timeout_ == 0 || engine.limits.memory_bytes == 0 || engine.limits.output_bytes == 0 ||
      engine.memory_bytes == 0) {
    return Rejected("--memory, --job-timeout, --job-memory and --job-output must be above 0");
  }
  if (config.max_queue == 0 || config.max_rate == 0)
    return Rejected("--max-queue and --max-rate must be above 0");
  if (config.cache.max_bytes < kMinStoreBytes)
    return Rejected("--max-size must be ", kMinStoreBytes >> 20, "MiB or more");
  if (config.transfer_bytes < kMinTransferBytes)
    return Rejected("--transfer-memory must be ", kMinTransferBytes >> 20, "MiB or more");
  config.cache.reading_bytes = config.transfer_bytes - config.buffer_bytes() - config.call_bytes();
  config.json_log = absl::EqualsIgnoreCase(log_format_, "json");
  if (!config.json_log && !absl::EqualsIgnoreCase(log_format_, "text"))
    return Rejected("--log-format is text or json, not '", log_format_, "'");
  if (!config.metrics.empty() &&
      (config.metrics.starts_with("unix:") || !SocketAddress::Open(config.metrics).ok()))
    return Rejected("--metrics is HOST:PORT, not '", config.metrics, "'");
  if (!config.fleet_proxy_ca.empty() && !absl::StartsWithIgnoreCase(config.fleet_proxy, "https://"))
    return Rejected("--fleet-proxy-ca needs a --fleet-proxy that starts with https://");
  if (!config.fleet_proxy.empty() && config.cache.bucket.empty())
    return Rejected("--fleet-proxy needs --bucket, since nodes know each other by the bucket key");
  CUBINET_RETURN_IF_ERROR(CheckExposure());
  if (config.per_user) config.drain_seconds = std::min(config.drain_seconds, kPerUserDrainSeconds);
  if (engine.limits.niceness > 19) return Rejected("--job-nice must be from 0 to 19");
  engine.limits.time = std::chrono::seconds(job_timeout_);
  CUBINET_ASSIGN_OR_RETURN(engine.sandbox, ParseSandboxMode(sandbox_));
  if (engine.toolchain_dirs.empty()) engine.toolchain_dirs = DefaultToolchainDirectories();
  // Workers have another working directory.
  for (std::string& directory : engine.toolchain_dirs) {
    directory = JoinPath(RealPath(".").value_or("/"), directory);
  }
  if (config.per_user && config.idle_exit_seconds == 0)
    config.idle_exit_seconds = kPerUserIdleSeconds;
  return config;
}

}  // namespace cubinet
