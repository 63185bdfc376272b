#include "compiler/engine.h"

#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/request/option_table.h"

namespace cubinet {

absl::StatusOr<JobContext> Engine::ContextFor(const Request& request) {
  JobContext context{.order = ++requests_};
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
  return RequestKey(request,
                    {WholeToolchain(context).id().digest, context.llvm, AllStageRevisions()});
}

}  // namespace cubinet
