#pragma once

#include <memory>

#include "cubinet/artifact.h"
#include "cubinet/request.h"

namespace cubinet {
class Engine;
}

#pragma GCC visibility push(default)
namespace cubinet {

// Compiles without a server or a cache, in the same sandboxed workers and to the same bytes.
// Uses the toolchains that `cubinet toolchain list` shows. Thread-safe; keep one, since it holds
// started workers and precompiled headers.
class Compiler {
 public:
  Compiler();
  ~Compiler();

  // Every file of the request must have its content.
  Result Compile(const Request& request);

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace cubinet
#pragma GCC visibility pop
