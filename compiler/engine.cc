#include "compiler/engine.h"

#include "base/status.h"
#include "proto/normalize.h"

namespace cubinet {

absl::StatusOr<JobContext> Engine::ContextFor(const Request& request) {
  JobContext context{.order = ++requests_};
  CUBINET_ASSIGN_OR_RETURN(context.toolchain, toolchains.Find(request.toolchain, request.options));
  if (UsesLlvm(request)) {
    CUBINET_ASSIGN_OR_RETURN(context.llvm, pool.IdentifyLlvm());
  }
  return context;
}

Digest KeyFor(const Request& request, const JobContext& context) {
  return RequestKey(request, {context.toolchain->id().digest, context.llvm, AllStageRevisions()});
}

}  // namespace cubinet
