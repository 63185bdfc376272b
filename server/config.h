#pragma once

#include <cstdint>
#include <string>

#include "base/command_line.h"
#include "compiler/engine.h"

namespace cubinet {

struct ServerConfig {
  std::string listen = "127.0.0.1:7455";
  std::string data_dir;
  EngineSettings engine;
  // 0 for never.
  uint32_t idle_exit_seconds = 0;
  bool per_user = false;
};

// The server's options. Finish() gives them once `command` has parsed its arguments.
class ServerOptions {
 public:
  explicit ServerOptions(CommandLine& command);

  absl::StatusOr<ServerConfig> Finish() const;

 private:
  ServerConfig config_;
  std::string sandbox_ = "auto";
  uint32_t job_timeout_ = 0;
};

}  // namespace cubinet
