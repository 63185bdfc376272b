#pragma once

#include <cstdint>
#include <string>

#include "cache/cache.h"
#include "compiler/engine.h"
#include "core/command_line/command_line.h"

namespace cubinet {

struct ServerConfig {
  bool serves_own_user_only() const { return access_file.empty() && !allow_insecure; }

  // The parts of `transfer_bytes`: gRPC's buffers, and what calls hold. Reading content has the
  // rest.
  uint64_t buffer_bytes() const { return transfer_bytes / 4; }
  uint64_t call_bytes() const { return transfer_bytes / 2; }

  std::string listen = "127.0.0.1:7455";
  CacheSettings cache;
  EngineSettings engine;
  // 0 for never.
  uint32_t idle_exit_seconds = 0;
  bool per_user = false;
  uint32_t drain_seconds = 60;
  uint32_t max_queue = 2048;
  uint32_t max_rate = 100'000;
  uint64_t transfer_bytes = uint64_t{1} << 30;
  // 0 for never.
  uint32_t scrub_seconds = 86400;
  std::string backup_dir;
  // If this names a backup, the server restores it and exits.
  std::string restore;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string access_file;
  bool allow_insecure = false;
  std::string fleet_proxy;
  std::string fleet_proxy_ca;
  std::string metrics;
  bool json_log = false;
};

// The server's options. Finish() gives them once `command` has parsed its arguments.
class ServerOptions {
 public:
  explicit ServerOptions(CommandLine& command);

  absl::StatusOr<ServerConfig> Finish() const;

 private:
  // Refuses to serve other machines without TLS and an access file, unless told to.
  absl::Status CheckExposure() const;

  ServerConfig config_;
  std::string sandbox_ = "auto";
  uint32_t job_timeout_ = 0;
  std::string log_format_ = "text";
};

}  // namespace cubinet
