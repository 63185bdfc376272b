#include "core/toolchain/wheels.h"

#include <unistd.h>

#include <set>

#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/toolchain/download.h"
#include "core/toolchain/publish.h"
#include "core/toolchain/scan_folder.h"
#include "core/types/file_digest.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// What the folder of a lock's toolchain holds beside its record: the wheels' files as pip lays them
// out, what pip was asked for, and the paths of the files that came from [[headers]].
constexpr const char* kWheelFolder = "wheels";
constexpr const char* kRequirementsFile = "requirements.txt";
constexpr const char* kLibraryHeadersFile = "library_headers.txt";

std::string RequirementsOf(const ToolchainLock& lock) {
  std::string requirements;
  for (const ToolchainLock::Wheel& wheel : lock.wheels) {
    absl::StrAppend(&requirements, wheel.name, "==", wheel.version,
                    " --hash=sha256:", wheel.sha256.at(kThisProcessor).Hex(), "\n");
  }
  return requirements;
}

bool HasWheelsOf(const ToolchainLock& lock, const std::string& folder) {
  return ReadFile(JoinPath(folder, kRequirementsFile)).value_or("") == RequirementsOf(lock);
}

// Relative to kWheelFolder.
std::set<std::string> LibraryHeadersIn(const std::string& folder) {
  const std::string list = ReadFile(JoinPath(folder, kLibraryHeadersFile)).value_or("");
  return absl::StrSplit(list, '\n', absl::SkipEmpty());
}

std::vector<std::string> FilesBelow(const std::string& folder) {
  return ListTree(folder, SIZE_MAX).value_or(std::vector<std::string>());
}

// Two thirds of the wheels' bytes are tools that Cubinet does not run.
void RemoveUnused(const std::string& wheels, const ToolchainFiles& files) {
  std::set<std::string> used;
  for (const auto& [name, file] : files) used.insert(file.path);
  const std::string root = JoinPath(wheels, "nvidia");
  for (const std::string& entry : FilesBelow(root)) {
    if (const std::string path = JoinPath(root, entry); !used.contains(path)) unlink(path.c_str());
  }
}

absl::StatusOr<Toolchain::Description> DownloadWheels(const ToolchainLock& lock,
                                                      const std::string& folder) {
  const std::string wheels = JoinPath(folder, kWheelFolder);
  CUBINET_RETURN_IF_ERROR(Download("the wheels of " + lock.name, folder, "user_pip.py",
                                   {JoinPath(folder, kRequirementsFile), wheels}));
  CUBINET_ASSIGN_OR_RETURN(Toolchain::Description description, DiscoverToolchain(wheels));
  RemoveUnused(wheels, description.files);
  return description;
}

// An unharmed toolchain beside `folder` that came from the lock's wheels, or null.
std::shared_ptr<const Toolchain> FindSameWheels(const ToolchainLock& lock,
                                                const std::string& folder) {
  for (const std::string& name : ListDirectory(ParentOf(folder))) {
    const std::string other = JoinPath(ParentOf(folder), name);
    if (!HasWheelsOf(lock, other)) continue;
    auto toolchain = Toolchain::Load(other).value_or(nullptr);
    if (toolchain && toolchain->Verify(Toolchain::Check::kAllIfTouched).ok()) return toolchain;
  }
  return nullptr;
}

// Copies and not hard links, as a new link changes the stamp of the other toolchain's file.
absl::StatusOr<Toolchain::Description> CopyWheels(const Toolchain& other,
                                                  const std::string& folder) {
  const std::string from = JoinPath(other.folder(), kWheelFolder);
  const std::string to = JoinPath(folder, kWheelFolder);
  const std::set<std::string> library_headers = LibraryHeadersIn(other.folder());
  for (const std::string& path : FilesBelow(from)) {
    if (library_headers.contains(path)) continue;
    CUBINET_RETURN_IF_ERROR(CopyToolchainFile(JoinPath(from, path), JoinPath(to, path)));
  }
  Toolchain::Description description = other.description();
  description.files.clear();
  for (const auto& [name, file] : other.files()) {
    const std::optional<std::string> path = PathBelow(from, file.path);
    if (!path || library_headers.contains(*path)) continue;
    const std::string copy = JoinPath(to, *path);
    description.files[name] = {copy, file.digest, FileStamp(copy)};
  }
  return description;
}

absl::Status AddLibraryHeaders(const ToolchainLock& lock, const std::string& folder,
                               ToolchainFiles& files) {
  const std::string wheels = JoinPath(folder, kWheelFolder);
  std::vector<std::string> arguments = {wheels, JoinPath(folder, kLibraryHeadersFile)};
  for (const ToolchainLock::Wheel& wheel : lock.headers)
    arguments.push_back(
        absl::StrCat(wheel.name, "==", wheel.version, ":", wheel.sha256.at(kThisProcessor).Hex()));
  CUBINET_RETURN_IF_ERROR(
      Download("the libraries' headers of " + lock.name, folder, "fetch_headers.py", arguments));

  for (const std::string& header : LibraryHeadersIn(folder)) {
    // nvidia/PACKAGE/include/...
    const std::vector<std::string> parts = absl::StrSplit(header, absl::MaxSplits('/', 2));
    const std::string path = JoinPath(wheels, header);
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, DigestOfFile(path));
    const ToolchainFile file{path, digest, FileStamp(path)};
    if (!files.emplace(parts.back(), file).second)
      return Rejected("two wheels of ", lock.name, " have ", parts.back());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Toolchain::Description> InstallLock(const ToolchainLock& lock,
                                                   const std::string& folder) {
  const std::shared_ptr<const Toolchain> other = FindSameWheels(lock, folder);
  CUBINET_RETURN_IF_ERROR(
      ReplaceOwnFile(JoinPath(folder, kRequirementsFile), RequirementsOf(lock)));
  CUBINET_ASSIGN_OR_RETURN(Toolchain::Description description,
                           other ? CopyWheels(*other, folder) : DownloadWheels(lock, folder));
  if (!lock.headers.empty())
    CUBINET_RETURN_IF_ERROR(AddLibraryHeaders(lock, folder, description.files));
  description.id.digest = DigestOfToolchain(description.files);
  const Digest& wanted = lock.digests.at(kThisProcessor);
  if (description.id.digest == wanted) return description;
  return Rejected("the wheels of ", lock.name, " give the toolchain ", description.id.digest.Hex(),
                  ", but its digest says ", wanted.Hex());
}

bool Extends(const ToolchainLock& lock, const Toolchain& toolchain) {
  if (HasWheelsOf(lock, toolchain.folder()))
    return !lock.headers.empty() && LibraryHeadersIn(toolchain.folder()).empty();
  // A lock gains wheels at its end.
  const std::string earlier =
      ReadFile(JoinPath(toolchain.folder(), kRequirementsFile)).value_or("");
  return !earlier.empty() && RequirementsOf(lock).starts_with(earlier);
}

}  // namespace cubinet
