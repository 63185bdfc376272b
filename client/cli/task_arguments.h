#pragma once

#include <cstdint>
#include <string>

#include "base/command_line.h"
#include "cubinet/client.h"

namespace cubinet {

inline constexpr uint32_t kMaxClientJobs = 1024;

// How to reach the server.
class ServerArguments {
 public:
  void AddTo(CommandLine& command);
  absl::StatusOr<ClientSettings> Settings() const;

 private:
  std::string server_;
  uint32_t timeout_ = 0;
  uint32_t idle_timeout_ = 0;
};

// What `compile` and `link` share.
class TaskArguments {
 public:
  // The options that say what to make, and those that shape machine code.
  void AddOutputOptions(CommandLine& command);
  void AddCodeOptions(CommandLine& command);

  // Compiles, writes the output, reports, and returns the exit status.
  int Run();

  Task task;
  std::string format;

 private:
  // An error is wrong usage.
  absl::Status Resolve();

  ServerArguments server_;
  std::vector<std::string> targets_;
  std::string output_;
  std::string emit_;
  bool json_ = false;
};

// Whether a file can be made there, without losing the input.
absl::Status CheckOutput(const std::string& output, const std::string& input);

// Writes a result's artifact to `output` ("-" for stdout, empty for nowhere) and reports it.
int Deliver(Result result, const std::string& output, bool json);

}  // namespace cubinet
