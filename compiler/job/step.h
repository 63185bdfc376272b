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

struct StepJob {
  std::string name;
  std::vector<std::string> arguments;
  // Open files: the dynamic loader, the program, and its libraries.
  std::vector<int> files;
  // Is called on one thread. An error ends the step.
  std::function<absl::StatusOr<StepReply>(StepCall call, const std::string& name)> answer;
};

struct StepResult {
  int status = 0;
  std::string out;
  std::string err;
};

}  // namespace cubinet
