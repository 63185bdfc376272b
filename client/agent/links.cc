#include "client/agent/links.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/disk_cache/client_cache.h"
#include "client/launcher/tool_parts.h"
#include "client/stand_ins/local_tool.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/toolchain/scan_folder.h"

namespace cubinet {
namespace {

constexpr const char* kThisProgram = "/proc/self/exe";
constexpr const char* kRealFolderLink = "real";

std::string NameFor(const std::string& text) { return Digest::Of(text).Hex().substr(0, 12); }

absl::Status Link(const std::string& target, const std::string& path) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return symlink(target.c_str(), path.c_str()) == 0 || errno == EEXIST
             ? absl::OkStatus()
             : SystemError("create " + path);
}

absl::Status WriteOnce(const std::string& path, std::string_view content) {
  if (IsFile(path)) return absl::OkStatus();
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return ReplaceOwnFile(path, {content.data(), content.size()});
}

}  // namespace

absl::StatusOr<Links> Links::Create() {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, RealPath(kThisProgram));
  // Several installations may share the cache, and each upgrade has other hooks.
  const ClientCache cache(DefaultCacheDirectory());
  const std::string kept =
      JoinPath(cache.directory(), "links/" + NameFor(program + FileStamp(program)));
  if (cache.Create().ok() && CreateDirectories(kept).ok() && access(kept.c_str(), W_OK) == 0)
    return Links(kept);
  // Programs run what is in it, so no other user may have made it.
  const std::string scratch = absl::StrCat(RealPath(Variable("TMPDIR")).value_or("/tmp"),
                                           "/cubinet-links-", geteuid(), "-", BaseName(kept));
  struct stat info{};
  if ((mkdir(scratch.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(scratch.c_str(), &info) != 0)
    return SystemError("write to the cache, or create " + scratch);
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return Rejected("the cache cannot be written, and ", scratch, " is not this user's alone");
  return Links(scratch);
}

absl::StatusOr<std::string> Links::AddStandIn(const std::string& name) const {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, RealPath(kThisProgram));
  std::string path = JoinPath(folder_, name);
  CUBINET_RETURN_IF_ERROR(Link(program, path));
  return path;
}

absl::StatusOr<std::string> Links::AddPtxas(const std::string& replaced) const {
  if (IsStandIn(replaced)) return replaced;
  const std::string name = "ptxas-" + NameFor(replaced);
  CUBINET_RETURN_IF_ERROR(Link(replaced, absl::StrCat(folder_, "/", name, "/", kReplacedLink)));
  return AddStandIn(name + "/ptxas");
}

absl::StatusOr<std::string> Links::AddNvrtc(const std::string& replaced) const {
  if (IsOurNvrtc(replaced)) return replaced;
  const std::string real_folder = ParentOf(replaced);
  for (const auto& [soname, library] : {std::pair("libnvrtc.so.12", Nvrtc12Library()),
                                        std::pair("libnvrtc.so.13", Nvrtc13Library())}) {
    if (FileStamp(JoinPath(real_folder, soname)) != FileStamp(replaced) || !IsFile(replaced))
      continue;
    const std::string name = "nvrtc-" + NameFor(JoinPath(real_folder, soname));
    const std::string folder = JoinPath(folder_, name);
    CUBINET_RETURN_IF_ERROR(Link(real_folder, JoinPath(folder, kRealFolderLink)));
    CUBINET_RETURN_IF_ERROR(AddStandIn(name + "/cubinet").status());
    CUBINET_RETURN_IF_ERROR(WriteOnce(JoinPath(folder, soname), library));
    return JoinPath(folder, soname);
  }
  return Rejected(replaced,
                  " is not the NVRTC of CUDA 12 or 13, which are those that Cubinet serves");
}

absl::StatusOr<std::string> Links::AddPythonHooks() const {
  std::string folder = JoinPath(folder_, "python");
  CUBINET_RETURN_IF_ERROR(AddStandIn("cubinet").status());
  for (const auto& [name, text] : PythonHooks()) {
    // Python imports this one at its start, and it imports the package of the others.
    const std::string place = name == "sitecustomize.py" ? name : "_cubinet_hooks/" + name;
    CUBINET_RETURN_IF_ERROR(WriteOnce(JoinPath(folder, place), text));
  }
  return folder;
}

absl::StatusOr<std::string> NvrtcLoadedBy(const std::string& path, const std::string& soname) {
  Variables variables = OwnVariables();
  if (!soname.empty()) absl::StrAppend(&variables["LD_PRELOAD"], " ", soname);
  const absl::StatusOr<CommandWords> libraries =
      ListLibraries(LoaderOf(kThisProgram), path, variables);
  for (const std::string& library : libraries.value_or(CommandWords())) {
    if (IsNvrtcLibrary(library) && (soname.empty() || BaseName(library) == soname)) return library;
  }
  return absl::NotFoundError("");
}

bool IsOurNvrtc(const std::string& path) {
  return IsFile(absl::StrCat(ParentOf(path), "/", kRealFolderLink, "/", BaseName(path)));
}

}  // namespace cubinet
