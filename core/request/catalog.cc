#include "core/request/catalog.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// The usual default is older than Tile IR, so a request that names no toolchain gets any that fits.
absl::StatusOr<ToolchainId> FindForTileIr(const Catalog& catalog, const std::string& name) {
  const absl::StatusOr<ToolchainId> named = catalog.Find(name);
  if (!name.empty()) CUBINET_RETURN_IF_ERROR(named.status());
  absl::StatusOr<ToolchainId> found =
      Rejected(name.empty() ? "no toolchain has" : "the toolchain " + name + " has no",
               " tileiras, which Tile IR needs; on the server's machine, run `cubinet toolchain "
               "add cuda-13.5`");
  for (const Catalog::Toolchain& entry : catalog.toolchains) {
    if (!entry.tools.contains("tileiras")) continue;
    if (named.ok() && entry.id.name == named->name) return entry.id;
    if (name.empty() && entry.id.name == NameWithoutHost(entry.id.name)) found = entry.id;
  }
  return found;
}

}  // namespace

absl::StatusOr<ToolchainId> Catalog::Find(absl::string_view toolchain) const {
  if (toolchains.empty() || (toolchain.empty() && !HasToolchain())) {
    return AsUnknownToolchain(absl::FailedPreconditionError(
        "no toolchain is installed; on the server's machine, run `cubinet toolchain add "
        "cuda-13.0`, or add a local CUDA folder"));
  }
  const absl::string_view wanted = toolchain.empty() ? absl::string_view(default_name) : toolchain;
  const absl::StatusOr<Digest> digest = Digest::FromHex(wanted);
  std::vector<absl::string_view> names;
  for (const Toolchain& entry : toolchains) {
    const ToolchainId& id = entry.id;
    if (digest.ok()
            ? id.digest == *digest
            : absl::EqualsIgnoreCase(id.name, wanted) || id.name == absl::StrCat("cuda-", wanted)) {
      return id;
    }
    names.push_back(id.name);
  }
  const std::string have = absl::StrJoin(names, ", ");
  if (toolchain.empty()) {
    return AsUnknownToolchain(absl::FailedPreconditionError(absl::StrCat(
        "the default toolchain, ", wanted, ", is not installed; add it, or choose one of ", have)));
  }
  const std::string message = absl::StrCat("there is no toolchain '", wanted, "', only ", have,
                                           "; `cubinet toolchain add` installs more");
  return digest.ok() ? AsUnknownToolchain(absl::FailedPreconditionError(message))
                     : Rejected(message);
}

absl::StatusOr<ToolchainId> Catalog::FindCompanion(absl::string_view toolchain,
                                                   const std::string& given_host) const {
  CUBINET_ASSIGN_OR_RETURN(ToolchainId id, Find(toolchain));
  const std::string host = given_host.empty() ? kX86Host : given_host;
  const std::string base = NameWithoutHost(id.name);
  const std::string wanted = base + kCompanionMark + host;
  if (id.name == wanted) return id;
  if (id.name != base) return Rejected("the toolchain ", id.name, " is not for the host ", host);
  for (const Toolchain& entry : toolchains) {
    if (entry.id.name == wanted) return entry.id;
    if (entry.id.name == base && !entry.tools.contains("nvcc"))
      return Rejected("the toolchain ", base,
                      " has no nvcc; choose one that has (`cubinet toolchain list`)");
  }
  return Rejected("the toolchain ", base, " has no host compiler for ", host,
                  ". On the server's machine, install ", host,
                  "-g++ and add that toolchain again, or add it with --host-compiler gcc-15.2");
}

absl::StatusOr<ToolchainId> Catalog::FindFor(const Request& request) const {
  if (InputOf(request) == Format::kTileIr) return FindForTileIr(*this, request.toolchain);
  if (!MayUseNvcc(request)) return Find(request.toolchain);
  absl::StatusOr<ToolchainId> companion = FindCompanion(request.toolchain, request.options.host);
  return companion.ok() || UsesNvcc(request.options) ? companion : Find(request.toolchain);
}

const Catalog::Toolchain* Catalog::FindWithTool(const std::string& tool,
                                                const Digest& digest) const {
  const auto found = std::ranges::find_if(toolchains, [&](const Toolchain& entry) {
    return entry.tools.contains(tool) && entry.tools.at(tool).digest == digest;
  });
  return found != toolchains.end() ? &*found : nullptr;
}

bool Catalog::HasToolchain() const {
  return std::ranges::any_of(
      toolchains, [](const Toolchain& entry) { return !entry.id.name.starts_with(kAdoptedMark); });
}

Digest Catalog::KeyOf(const Request& request, const Digest& toolchain) const {
  const std::string stages =
      revisions.empty() ? stage_revisions : RevisionsText(revisions, StagesFor(request));
  return RequestKey(request, {toolchain, llvm.value_or(Digest()), stages});
}

void NameToolchain(const ToolchainId& found, Artifact& artifact) {
  const bool is_that_one = artifact.toolchain.digest == found.digest;
  artifact.toolchain.name = is_that_one ? found.name : NameWithoutHost(found.name);
}

absl::Status AsUnknownToolchain(absl::Status status) {
  status.SetPayload(kUnknownToolchainTrailer, {});
  return status;
}

bool IsUnknownToolchain(const absl::Status& status) {
  return status.GetPayload(kUnknownToolchainTrailer).has_value();
}

}  // namespace cubinet
