#include "cubinet/compiler.h"

#include "compiler/driver/pipeline.h"
#include "compiler/engine.h"
#include "core/base/environment.h"
#include "core/request/normalize.h"

namespace cubinet {

Compiler::Compiler()
    : engine_(std::make_unique<Engine>(
          EngineSettings{.toolchain_dirs = DefaultToolchainDirectories()})) {}

Compiler::~Compiler() = default;

Result Compiler::Compile(const Request& request) {
  const absl::StatusOr<Request> normalized = Normalize(WithTrueDigests(request));
  if (!normalized.ok()) return {.artifact = normalized.status()};
  const absl::StatusOr<JobContext> context = engine_->ContextFor(*normalized);
  if (!context.ok()) return {.artifact = context.status()};
  Result result = RunPipeline(*normalized, engine_->runner(), *context, nullptr).result;
  result.key = KeyFor(*normalized, *context);
  return result;
}

}  // namespace cubinet
