#pragma once

#include <cstdint>
#include <string>

#include "client/cli/task_options.h"
#include "core/command_line/command_line.h"
#include "cubinet/client.h"

namespace cubinet {

inline constexpr uint32_t kMaxClientJobs = 1024;

// How to reach the server.
class ServerArguments {
 public:
  void AddTo(CommandLine& command);
  absl::StatusOr<ClientSettings> Settings(Priority priority = Priority::kNormal) const;

 private:
  std::string server_;
  uint32_t timeout_ = 0;
  uint32_t idle_timeout_ = 0;
};

// What `compile` and `link` share.
class TaskArguments : public TaskOptions {
 public:
  void AddCompileOptions(CommandLine& command);
  void AddLinkOptions(CommandLine& command);

  // In place of Resolve, once the task has its sources.
  absl::Status ResolveWithOutput();
  // Compiles, checks the rules, writes the output, reports, and returns the exit status.
  int Run();

  ServerArguments server;
  bool json = false;

 private:
  void AddOutputOptions(CommandLine& command);

  std::string output_;
  std::string emit_;
  std::string bundle_;
};

// Writes a result's artifact to `output` ("-" for stdout, empty for nowhere) and reports it.
int Deliver(Result result, const std::string& output, bool json);

}  // namespace cubinet
