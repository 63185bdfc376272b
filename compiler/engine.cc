#include "compiler/engine.h"

#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

// No job may have more memory than all have together.
JobLimits LimitsOf(const EngineSettings& settings) {
  JobLimits limits = settings.limits;
  limits.memory_bytes = std::min(limits.memory_bytes, settings.memory_bytes);
  return limits;
}

uint64_t PausedBytesOf(const EngineSettings& settings) {
  const bool is_default = settings.paused_bytes == EngineSettings::kHalfOfMemory;
  return is_default ? settings.memory_bytes / 2 : settings.paused_bytes;
}

}  // namespace

Engine::Engine(const EngineSettings& settings)
    : toolchains(settings.toolchain_dirs, settings.default_toolchain),
      pool(settings.sandbox, LimitsOf(settings), PausedBytesOf(settings)),
      precompiled_headers(pool, settings.precompiled_header_bytes),
      scheduler(precompiled_headers, settings.jobs, settings.memory_bytes),
      queue_counter_(scheduler, precompiled_headers) {
  scheduler.ReportSpareMemoryTo(std::bind_front(&PausedFrontEnds::YieldTo, &pool.paused()));
}

uint64_t Engine::NextOrder() {
  const uint64_t now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  uint64_t last = last_order_;
  while (!last_order_.compare_exchange_weak(last, std::max(now, last + 1))) continue;
  return std::max(now, last + 1);
}

absl::StatusOr<JobContext> Engine::ContextFor(const Request& request) {
  JobContext context{.order = NextOrder()};
  CUBINET_ASSIGN_OR_RETURN(context.toolchain, toolchains.Find(request.toolchain));
  if (MayUseNvcc(request)) {
    context.with_host_compiler = toolchains.FindCompanion(request.toolchain, request.options.host);
    if (UsesNvcc(request.options)) CUBINET_RETURN_IF_ERROR(context.with_host_compiler.status());
  }
  if (context.with_host_compiler.ok()) {
    // Only nvcc's front end runs in the companion, so the other stages' results are the same
    // without.
    const std::string plain_name = NameWithoutHost(context.toolchain->id().name);
    context.toolchain = toolchains.Find(plain_name).value_or(context.toolchain);
  }
  if (UsesLlvm(request)) {
    CUBINET_ASSIGN_OR_RETURN(context.llvm, pool.IdentifyLlvm());
  }
  return context;
}

Digest KeyFor(const Request& request, const JobContext& context) {
  return RequestKey(request, {WholeToolchain(context).id().digest, context.llvm,
                              RevisionsText(OwnRevisions(), StagesFor(request))});
}

}  // namespace cubinet
