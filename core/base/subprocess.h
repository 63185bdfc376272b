#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

struct Command {
  // The first is the program's full path.
  std::vector<std::string> arguments;
  // Without it the child gets this process's environment. With it the child is also cut off from
  // this process's session, signal settings and working directory.
  std::optional<std::vector<std::string>> environment;
  // The child's descriptors 0, 1, 2, ...; -1 gives /dev/null. It inherits no others.
  std::vector<int> descriptors = {-1, 1, 2};
  // Keeps the child in this process's session and working directory, whatever its environment.
  bool stays_here = false;
};

absl::StatusOr<pid_t> Spawn(const Command& command);

// The exit status, or 128 plus the signal.
int WaitForExit(pid_t pid);

// Runs to the end and returns stdout and stderr together, in the error if it fails.
absl::StatusOr<std::string> RunAndCapture(Command command);

// Closes every descriptor from `first` on. It makes only system calls.
void CloseFrom(int first);

// Null-terminated, as exec and NVIDIA's libraries take them. Valid while `strings` is.
std::vector<char*> CStrings(const std::vector<std::string>& strings);

}  // namespace cubinet
