#include "core/toolchain/publish.h"

#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/host_compiler.h"
#include "core/toolchain/lock.h"

namespace cubinet {
namespace {

constexpr const char* kRevisionMark = "-r";

absl::Status Rename(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError("create " + to);
}

bool HasDigest(const std::string& folder, const Digest& digest) {
  const auto toolchain = Toolchain::Load(folder);
  return toolchain.ok() && (*toolchain)->id().digest == digest;
}

// A companion's record names the files of the toolchain that it was added to, which has moved.
absl::Status PointAtBase(const std::string& folder, const std::string& base_folder) {
  CUBINET_ASSIGN_OR_RETURN(const auto base, Toolchain::Load(base_folder));
  CUBINET_ASSIGN_OR_RETURN(const auto companion, Toolchain::Load(folder));
  Toolchain::Description description = companion->description();
  for (const auto& [name, file] : base->files()) description.files[name] = file;
  return Toolchain::Save(description, folder);
}

// Moves NAME to NAME-r1, and NAME+HOST to NAME-r1+HOST, or to the first number that other content
// has not taken. Gives the new name.
absl::StatusOr<std::string> Retire(const Toolchain& toolchain) {
  const std::string& folder = toolchain.folder();
  const std::string& name = toolchain.id().name;
  const std::string base = NameWithoutHost(name);
  const std::string host_suffix = name.substr(base.size());
  const Digest base_digest = DigestOfToolchain(CudaFilesOf(toolchain));
  for (int revision = 1;; ++revision) {
    const std::string new_base =
        JoinPath(ParentOf(folder), absl::StrCat(base, kRevisionMark, revision));
    const std::string new_folder = new_base + host_suffix;
    // A shipped lock keeps its name for its own content.
    const absl::StatusOr<ToolchainLock> shipped = FindShippedLock(BaseName(new_base));
    if (shipped.ok() && shipped->name != FindShippedLock(base_digest.Hex()).value_or(*shipped).name)
      continue;
    const bool has_base = IsDirectory(new_base);
    if (has_base && !HasDigest(new_base, base_digest)) continue;
    if (HasDigest(new_folder, toolchain.id().digest)) {
      RemoveTree(folder);
      return BaseName(new_folder);
    }
    if (IsDirectory(new_folder)) continue;
    CUBINET_RETURN_IF_ERROR(Rename(folder, new_folder));
    if (has_base) CUBINET_RETURN_IF_ERROR(PointAtBase(new_folder, new_base));
    return BaseName(new_folder);
  }
}

}  // namespace

absl::StatusOr<Published> Publish(
    const std::string& directory, const std::string& name,
    const std::function<NameInUse(const Toolchain& existing)>& decide,
    const std::function<absl::StatusOr<Toolchain::Description>(const std::string& folder)>& make) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  CUBINET_ASSIGN_OR_RETURN(const std::string parent, RealPath(directory));
  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockFile(JoinPath(parent, ".lock")));
  const std::string folder = JoinPath(parent, name);
  std::shared_ptr<const Toolchain> existing;
  if (IsDirectory(folder)) {
    CUBINET_ASSIGN_OR_RETURN(existing, Toolchain::Load(folder));
    CUBINET_RETURN_IF_ERROR(existing->Verify(Toolchain::Check::kAllIfTouched));
    const NameInUse decision = decide(*existing);
    if (decision == NameInUse::kKeep) return Published{.toolchain = existing};
    if (decision == NameInUse::kRefuse) {
      return Rejected("another toolchain is already called ", name,
                      "; choose a name with --name, or run `cubinet toolchain remove ", name, "`");
    }
  }

  const std::string staging = JoinPath(parent, ".cubinet-staging");
  RemoveTree(staging);
  const absl::Cleanup remove_staging = [&] { RemoveTree(staging); };
  CUBINET_RETURN_IF_ERROR(CreateDirectories(staging));
  CUBINET_ASSIGN_OR_RETURN(const Toolchain::Description description, make(staging));
  CUBINET_RETURN_IF_ERROR(Toolchain::Save(description, staging));
  Published published;
  if (existing) {
    CUBINET_ASSIGN_OR_RETURN(published.earlier, Retire(*existing));
  }
  CUBINET_RETURN_IF_ERROR(Rename(staging, folder));
  CUBINET_ASSIGN_OR_RETURN(published.toolchain, Toolchain::Load(folder));
  return published;
}

std::string SuccessorOf(const std::string& name) {
  const size_t mark = name.rfind(kRevisionMark);
  uint32_t revision = 0;
  const bool retired = mark != std::string::npos &&
                       absl::SimpleAtoi(name.substr(mark + std::strlen(kRevisionMark)), &revision);
  return retired ? name.substr(0, mark) : "";
}

absl::Status CopyToolchainFile(const std::string& from, const std::string& to) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(to)));
  std::error_code error;
  std::filesystem::copy_file(from, to, error);
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot copy ", from, " to ", to, ": ", error.message()));
}

}  // namespace cubinet
