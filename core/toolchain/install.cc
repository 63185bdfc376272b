#include "core/toolchain/install.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/lock.h"
#include "core/toolchain/scan_folder.h"
#include "core/toolchain/wheels.h"
#include "core/types/file_digest.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

using Described = absl::StatusOr<Toolchain::Description>;

absl::Status CheckName(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains(".-_", c); };
  if (!name.empty() && name.size() < 64 && absl::ascii_isalnum(name[0]) &&
      std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return Rejected("'", name, "' is no toolchain name: use up to 63 letters, digits, '.', '-', '_'");
}

bool IsLocal(const std::string& source) {
  const bool is_tool = BaseName(source).starts_with("ptxas") || IsNvrtcLibrary(source);
  return IsDirectory(source) ||
         (IsFile(source) && is_tool && LowerCaseExtension(source) != ".lock");
}

absl::StatusOr<ToolchainLock> FindLock(const std::string& source) {
  if (!IsFile(source)) return FindShippedLock(source);
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(source));
  return ToolchainLock::Parse(source, text);
}

// Whether `later` is all of `earlier` and some more headers, or the tools for Tile IR.
bool Extends(const ToolchainFiles& later, const ToolchainFiles& earlier) {
  size_t shared = 0;
  for (const auto& [name, file] : later) {
    const auto before = earlier.find(name);
    const bool may_be_new =
        name.starts_with(kHeaderFolder) || name == kTileirasFile || name == kNvvmFile;
    if (before == earlier.end() && !may_be_new) return false;
    if (before != earlier.end() && before->second.digest == file.digest) ++shared;
  }
  return shared == earlier.size() && later.size() > earlier.size();
}

absl::StatusOr<Published> AddLocal(const std::string& directory, const std::string& source,
                                   const std::string& name) {
  CUBINET_ASSIGN_OR_RETURN(const Toolchain::Description local, DiscoverToolchain(source));
  const char* const tool = IsNvrtcLibrary(source) ? "nvrtc-" : "ptxas-";
  const std::string usual_name = (IsFile(source) ? tool : "local-") + local.id.version;
  const auto decide = [&](const Toolchain& existing) {
    if (existing.id().digest == local.id.digest) return NameInUse::kKeep;
    return Extends(local.files, existing.files()) ? NameInUse::kSupersede : NameInUse::kRefuse;
  };
  return Publish(directory, name.empty() ? usual_name : name, decide,
                 [&](const std::string&) -> Described { return local; });
}

Toolchain::Description CompanionOf(const Toolchain& toolchain, ToolchainFiles host_files) {
  Toolchain::Description description = toolchain.description();
  description.files.merge(host_files);
  description.id.digest = DigestOfToolchain(description.files);
  return description;
}

absl::Status HasAnotherCompiler(const std::string& companion, const std::string& compiler) {
  return Rejected(companion, " has another compiler than ", compiler,
                  "; `cubinet toolchain remove ", companion, "` makes room");
}

}  // namespace

absl::StatusOr<Published> AddToolchain(const std::string& directory, const std::string& source,
                                       const std::string& name) {
  if (!name.empty()) CUBINET_RETURN_IF_ERROR(CheckName(name));
  if (IsLocal(source)) return AddLocal(directory, source, name);
  CUBINET_ASSIGN_OR_RETURN(const ToolchainLock lock, FindLock(source));
  CUBINET_RETURN_IF_ERROR(CheckName(lock.name));
  if (!lock.digests.contains(kThisProcessor))
    return Rejected("the lock ", lock.name, " has no wheels for ", kThisProcessor);
  const auto decide = [&](const Toolchain& existing) {
    if (existing.id().digest == lock.digests.at(kThisProcessor)) return NameInUse::kKeep;
    return Extends(lock, existing) ? NameInUse::kSupersede : NameInUse::kRefuse;
  };
  return Publish(directory, name.empty() ? lock.name : name, decide,
                 [&](const std::string& folder) { return InstallLock(lock, folder); });
}

HostHeaders HostHeadersFor(const std::string& source) {
  if (IsLocal(source)) return HostHeaders::kAll;
  // Builds have named the companions of such locks by digest, so those must come out the same.
  const absl::StatusOr<ToolchainLock> lock = FindLock(source);
  return lock.ok() && lock->format_version == 1 ? HostHeaders::kCommon : HostHeaders::kAll;
}

absl::StatusOr<Published> AddCompanion(const Toolchain& toolchain, const std::string& compiler,
                                       HostHeaders headers) {
  CUBINET_RETURN_IF_ERROR(toolchain.PathOf(kCiccFile).status());
  CUBINET_ASSIGN_OR_RETURN(const std::string host, HostOfCompiler(compiler));
  CUBINET_ASSIGN_OR_RETURN(const std::string front_end, FrontEndOfCompiler(compiler));
  CUBINET_ASSIGN_OR_RETURN(const Digest cc1plus, DigestOfFile(front_end));
  const auto has_compiler = [&](const Toolchain& companion) {
    return companion.Tools()["cc1plus"].digest == cc1plus;
  };
  const auto decide = [&](const Toolchain& existing) {
    const bool lacks_headers =
        Extends(toolchain.files(), CudaFilesOf(existing)) || HostHeadersOf(existing) < headers;
    return has_compiler(existing) && lacks_headers ? NameInUse::kSupersede : NameInUse::kKeep;
  };
  const auto make = [&](const std::string& folder) -> Described {
    CUBINET_ASSIGN_OR_RETURN(ToolchainFiles files, CopyHostCompiler(compiler, headers, folder));
    return CompanionOf(toolchain, std::move(files));
  };
  const std::string name = toolchain.id().name + kCompanionMark + host;
  CUBINET_ASSIGN_OR_RETURN(Published published,
                           Publish(ParentOf(toolchain.folder()), name, decide, make));
  if (has_compiler(*published.toolchain)) return published;
  return HasAnotherCompiler(name, compiler);
}

absl::StatusOr<Published> AddCompanion(const Toolchain& toolchain, const PinnedCompiler& compiler) {
  CUBINET_RETURN_IF_ERROR(toolchain.PathOf(kCiccFile).status());
  // UpdateCompanions() sees to one that lacks some of the toolchain's headers.
  const auto decide = [](const Toolchain&) { return NameInUse::kKeep; };
  const auto make = [&](const std::string& folder) -> Described {
    CUBINET_ASSIGN_OR_RETURN(ToolchainFiles files, InstallPinnedCompiler(compiler, folder));
    return CompanionOf(toolchain, std::move(files));
  };
  const std::string name = toolchain.id().name + kCompanionMark + compiler.host;
  CUBINET_ASSIGN_OR_RETURN(Published published,
                           Publish(ParentOf(toolchain.folder()), name, decide, make));
  if (DigestOfToolchain(HostFilesOf(*published.toolchain)) == compiler.digest) return published;
  return HasAnotherCompiler(name, compiler.name);
}

absl::StatusOr<std::vector<Published>> UpdateCompanions(const Toolchain& toolchain) {
  const std::string directory = ParentOf(toolchain.folder());
  std::vector<Published> updated;
  for (const std::string& name : ListDirectory(directory)) {
    if (!name.starts_with(toolchain.id().name + kCompanionMark)) continue;
    const auto earlier = Toolchain::Load(JoinPath(directory, name)).value_or(nullptr);
    if (!earlier || !Extends(toolchain.files(), CudaFilesOf(*earlier))) continue;
    const auto decide = [&](const Toolchain& existing) {
      // Another process may have been quicker.
      return existing.id().digest == earlier->id().digest ? NameInUse::kSupersede
                                                          : NameInUse::kKeep;
    };
    const auto make = [&](const std::string& folder) -> Described {
      ToolchainFiles files;
      for (const auto& [role, file] : HostFilesOf(*earlier)) {
        const std::string copy = JoinPath(folder, role);
        CUBINET_RETURN_IF_ERROR(CopyToolchainFile(file.path, copy));
        files[role] = {copy, file.digest, FileStamp(copy)};
      }
      return CompanionOf(toolchain, std::move(files));
    };
    CUBINET_ASSIGN_OR_RETURN(updated.emplace_back(), Publish(directory, name, decide, make));
  }
  return updated;
}

absl::Status RemoveToolchain(const std::string& directory, const std::string& name) {
  for (const absl::string_view part : absl::StrSplit(name, kCompanionMark))
    CUBINET_RETURN_IF_ERROR(CheckName(std::string(part)));
  const std::string folder = JoinPath(directory, name);
  // CUBINET_TOOLCHAIN_DIR may have other folders too.
  const auto is_toolchain = [&](const std::string& candidate) {
    return IsFile(absl::StrCat(directory, "/", candidate, "/toolchain.json"));
  };
  if (!is_toolchain(name)) return Rejected("there is no toolchain '", name, "' in ", directory);
  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockFile(JoinPath(directory, ".lock")));
  for (const std::string& other : ListDirectory(directory)) {
    const std::string base = NameWithoutHost(other);
    if (base == other || !is_toolchain(other)) continue;
    // A companion that was superseded alone still uses the files of this toolchain.
    const bool superseded = SuccessorOf(base) == name && !IsDirectory(JoinPath(directory, base));
    if (base == name || superseded) RemoveTree(JoinPath(directory, other));
  }
  RemoveTree(folder);
  return IsDirectory(folder) ? absl::UnavailableError("cannot remove " + folder) : absl::OkStatus();
}

std::string HowToAdd(const std::string& name, const Digest& digest) {
  const auto command = [](const std::string& arguments) {
    return absl::StrCat("`cubinet toolchain add ", arguments, "`");
  };
  if (const auto lock = FindShippedLock(digest.Hex()); lock.ok())
    return absl::StrCat("on the server's machine, run ", command(lock->name));
  const std::string base = NameWithoutHost(name);
  if (base == name) return "on the server's machine, add the folder or lock that it was made from";

  // A companion's digest does not tell which toolchain it was added to.
  const std::string where =
      "on the server's machine, with the g++ and the system headers that it was made from, run ";
  if (FindShippedLock(base + "-r1").ok()) {
    return absl::StrCat(where, command(base + "-r1"), " if Cubinet 0.1.0 made it, and else ",
                        command(base));
  }
  if (FindShippedLock(base).ok()) return where + command(base);
  return absl::StrCat(
      where, command("SOURCE --name NAME"),
      " on its folder or lock, with --host-headers common if Cubinet 0.1.0 made it");
}

}  // namespace cubinet
