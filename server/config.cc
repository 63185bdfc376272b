#include "server/config.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"

namespace cubinet {
namespace {

constexpr uint32_t kPerUserIdleSeconds = 600;

}  // namespace

ServerOptions::ServerOptions(CommandLine& command)
    : job_timeout_(static_cast<uint32_t>(config_.engine.limits.time.count())) {
  EngineSettings& engine = config_.engine;
  command.Option("--listen", "ADDRESS", config_.listen,
                 "HOST:PORT or unix:PATH (127.0.0.1:7455). Port 0 takes a free one");
  command.Option("--data-dir", "DIR", config_.data_dir, "Where the cache is kept; required");
  command.ConfigOption("--config", "A TOML file of these options, e.g. job-timeout = 60");
  command.Option("--toolchain-dir", "DIR", engine.toolchain_dirs,
                 "Where toolchains are (as for `cubinet toolchain`)");
  command.Option("--default-toolchain", "NAME", engine.default_toolchain,
                 "For requests that name none (cuda-13.0, or the only one)");
  command.Option("--idle-exit", "SECONDS", config_.idle_exit_seconds,
                 "Stop after so long without a call");
  command.Flag("--per-user", config_.per_user, "Go into the background; `cubinet` passes this");

  command.Section("Jobs");
  command.Option("--jobs", "N", engine.jobs, "Compilers at once (one for each core)");
  command.SizeOption("--memory", engine.memory_bytes,
                     "Memory for all compilers (3/4 of the machine's or container's)");
  command.Option("--job-timeout", "SECONDS", job_timeout_, "Time for one compiler (600)");
  command.SizeOption("--job-memory", engine.limits.memory_bytes, "Memory for one compiler (16GiB)");
  command.SizeOption("--job-output", engine.limits.output_bytes, "Output of one compiler (512MiB)");
  command.SizeOption("--pch-memory", engine.precompiled_header_bytes,
                     "Memory for precompiled headers (2GiB); 0 for none");
  command.Option("--sandbox", "MODE", sandbox_, "auto, landlock, namespaces or unconfined");
  command.Examples(R"(
  cubinetd --data-dir /var/cache/cubinet
  cubinetd --data-dir data --listen unix:cubinet.sock --jobs 8 --job-timeout 120)");
}

absl::StatusOr<ServerConfig> ServerOptions::Finish() const {
  ServerConfig config = config_;
  EngineSettings& engine = config.engine;
  if (config.data_dir.empty()) return Rejected("--data-dir is required; see cubinetd --help");
  if (job_timeout_ == 0 || engine.limits.memory_bytes == 0 || engine.limits.output_bytes == 0 ||
      engine.memory_bytes == 0) {
    return Rejected("--memory, --job-timeout, --job-memory and --job-output must be above 0");
  }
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
