#include "client/stand_ins/replaced_tool.h"

#include "absl/strings/str_replace.h"
#include "client/launcher/tool_parts.h"
#include "client/rpc/local_server.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/toolchain/install.h"

namespace cubinet {
namespace {

std::string AdoptedName(const ReplacedTool& tool) {
  return kAdoptedMark + tool.digest.Hex().substr(0, 12);
}

std::string AdoptedDirectory(const Session& session) {
  return LocalServer(session.settings().cache_dir).AdoptedDirectory();
}

bool MayAdopt(const Session& session, const ReplacedTool& tool) {
  return session.settings().server.empty() && !session.settings().offline && !tool.path.empty();
}

// An adopted toolchain names files that may have gone with their virtual environment.
bool DropIfStale(const Session& session, const ReplacedTool& tool) {
  if (!MayAdopt(session, tool)) return false;
  const std::string directory = AdoptedDirectory(session);
  const auto adopted = Toolchain::Load(JoinPath(directory, AdoptedName(tool)));
  if (!adopted.ok() || (*adopted)->Verify(Toolchain::Check::kProgramsIfTouched).ok()) return false;
  return RemoveToolchain(directory, AdoptedName(tool)).ok();
}

absl::StatusOr<std::string> Adopt(const Session& session, const ReplacedTool& tool) {
  CUBINET_RETURN_IF_ERROR(session.cache().Create());
  const absl::StatusOr<Published> added =
      AddToolchain(AdoptedDirectory(session), tool.path, AdoptedName(tool));
  if (!added.ok()) return absl::FailedPreconditionError(added.status().message());
  return added->toolchain->id().digest.Hex();
}

}  // namespace

ReplacedTool ReplacedTool::At(const Session& session, std::string path) {
  const Digest digest = DigestOfTool(session.cache(), path);
  return {std::move(path), digest};
}

absl::StatusOr<std::string> FindToolchainWith(Session& session, const ReplacedTool& tool) {
  const absl::StatusOr<Catalog> catalog = session.toolchains().Current();
  if (!catalog.ok()) return absl::UnavailableError(catalog.status().message());
  for (const char* name : {"ptxas", "nvrtc"}) {
    if (const Catalog::Toolchain* found = catalog->FindWithTool(name, tool.digest))
      return found->id.digest.Hex();
  }
  if (MayAdopt(session, tool)) return Adopt(session, tool);
  if (session.settings().offline)
    return absl::UnavailableError("it is not in the client cache, and CUBINET_OFFLINE is set");
  if (tool.path.empty())
    return absl::FailedPreconditionError(
        "the server lacks its compiler; CUBINET_SERVER must name the one that the program used");
  const std::string quoted = "'" + absl::StrReplaceAll(tool.path, {{"'", "'\\''"}}) + "'";
  return absl::FailedPreconditionError(
      absl::StrCat("no toolchain of the server has this ", BaseName(tool.path),
                   ": there, `cubinet toolchain add ", quoted, "` makes one"));
}

Digest CallKey(const ReplacedTool& tool, const Request& request) {
  return RequestKey(request,
                    {.toolchain = tool.digest,
                     .stage_revisions = RevisionsText(OwnRevisions(), StagesFor(request))});
}

Result CompileWith(Session& session, const ReplacedTool& tool, Request request, LookupDepth depth) {
  absl::StatusOr<Request> normalized = Normalize(std::move(request));
  if (!normalized.ok()) return {.artifact = normalized.status()};
  const Digest key = CallKey(tool, *normalized);
  const auto ask = [&]() -> Result {
    if (std::optional<Result> prefetched = session.cache().GetCall(key))
      return *std::move(prefetched);
    absl::StatusOr<std::string> toolchain = FindToolchainWith(session, tool);
    if (!toolchain.ok()) return {.artifact = toolchain.status()};
    normalized->toolchain = *std::move(toolchain);
    return session.Compile(*normalized, depth);
  };
  Result result = ask();
  if (absl::IsFailedPrecondition(result.artifact.status()) && DropIfStale(session, tool) &&
      Adopt(session, tool).ok())
    result = ask();
  if (result.artifact.ok()) session.recorder().AddCall(key, tool.digest, *std::move(normalized));
  return result;
}

}  // namespace cubinet
