#include "client/manifest/compile_kernel.h"

#include "client/manifest/record.h"
#include "client/session/reproducer.h"
#include "client/session/tasks.h"
#include "core/base/status.h"

namespace cubinet {

Result CompileKernel(Session& session, const ManifestKernel& kernel, const std::string& target,
                     LookupDepth depth, const std::string& reproducer) {
  Task task = kernel.TaskFor(target);
  task.reproducer = reproducer;
  if (kernel.recorded == nullptr)
    return CompileTask(session, task, {.depth = depth, .id = kernel.id, .tags = kernel.tags});

  // A record has the request's files itself, so there is no tree to collect.
  const absl::StatusOr<Request> request = kernel.recorded->RequestFor(task, *session.Sources());
  if (!request.ok()) return {.artifact = request.status()};
  Result result = session.Compile(*request, depth);
  SaveReproducerOfFault(session, *request, reproducer, result);
  return result;
}

absl::StatusOr<Digest> SourceDigestOf(Session& session, const ManifestKernel& kernel) {
  if (kernel.recorded != nullptr) return kernel.recorded->source_digest;
  CUBINET_ASSIGN_OR_RETURN(const File source, session.Sources()->Read(kernel.task.sources[0]));
  return source.digest;
}

}  // namespace cubinet
