#pragma once

// A step is one run of a program that a client has brought. The program starts with no files. It
// asks the server for each through step_shim.cc, so the server knows all that the result followed
// from, even if the program has been taken over.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/step_calls.h"
#include "core/base/fd.h"

namespace cubinet {

struct StepReply {
  StepAnswer answer;
  std::string text;
  Fd file;
};

using StepAnswerer =
    std::function<absl::StatusOr<StepReply>(StepCall call, const std::string& name)>;

struct StepJob {
  std::string name;
  std::vector<std::string> arguments;
  // Open files: the dynamic loader, the program, and its libraries. A toolchain's worker has its
  // own programs, and tools.h there says what they take.
  std::vector<int> files;
  // Is called on one thread. An error ends the step.
  StepAnswerer answer;
  // It may be paused.
  bool is_front_end = false;
};

struct StepResult {
  int status = 0;
  std::string out;
  std::string err;
};

}  // namespace cubinet
