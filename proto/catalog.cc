#include "proto/catalog.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace cubinet {

absl::StatusOr<ToolchainId> Catalog::Find(absl::string_view toolchain) const {
  if (entries.empty()) {
    return absl::FailedPreconditionError(
        "no toolchain is installed; on the server's machine, run `cubinet toolchain add "
        "cuda-13.0`, or add a local CUDA folder");
  }
  const absl::string_view wanted = toolchain.empty() ? absl::string_view(default_name) : toolchain;
  const absl::StatusOr<Digest> digest = Digest::FromHex(wanted);
  std::vector<absl::string_view> names;
  for (const Entry& entry : entries) {
    const ToolchainId& id = entry.toolchain;
    if (digest.ok()
            ? id.digest == *digest
            : absl::EqualsIgnoreCase(id.name, wanted) || id.name == absl::StrCat("cuda-", wanted)) {
      return id;
    }
    names.push_back(id.name);
  }
  const std::string have = absl::StrJoin(names, ", ");
  if (toolchain.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the default toolchain, ", wanted, ", is not installed; add it, or choose one of ", have));
  }
  const std::string message = absl::StrCat("there is no toolchain '", wanted, "', only ", have,
                                           "; `cubinet toolchain add` installs more");
  return digest.ok() ? absl::FailedPreconditionError(message) : Rejected(message);
}

bool IsUnknownToolchain(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) && absl::StrContains(status.message(), "no toolchain");
}

}  // namespace cubinet
