#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cubinet {

// All that a run of nvcc leaves behind.
struct Delivery {
  struct Output {
    std::string path;
    std::string content;
    bool is_object = false;
  };

  // Writes the outputs and then prints. After an error nothing has been printed.
  absl::Status Deliver() const;

  int status = 0;
  std::string out;
  std::string err;
  std::vector<Output> outputs;
};

absl::Status WriteOutput(const Delivery::Output& output);

}  // namespace cubinet
