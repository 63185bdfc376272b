#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/runtime/gpu.h"
#include "cubinet/runtime_c.h"

namespace cubinet {

// A kernel as it is loaded in one context. It never changes.
struct Function {
  // In the current context, which is `gpu`'s. `variant` has its code, verified. Does not disturb a
  // graph capture. The code is never unloaded: a graph may use it long after its last handle.
  static absl::StatusOr<Function> Load(const Gpu& gpu, const Variant& variant);

  Gpu gpu;
  KernelInfo kernel;
  std::string target;
  void* library = nullptr;
  void* handle = nullptr;
  // Which its registers may lower below the launch bounds.
  uint32_t max_threads = 0;
  uint32_t max_dynamic_shared_bytes = 0;
  uint32_t max_cluster_blocks = 1;
};

}  // namespace cubinet
