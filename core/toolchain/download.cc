#include "core/toolchain/download.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

// That of the virtual environment which Cubinet is installed in, even if it is not active.
absl::StatusOr<std::string> FindPython() {
  absl::StatusOr<std::string> own = FindOwnProgram("python3");
  if (own.ok() && IsFile(JoinPath(ParentOf(*own), "../pyvenv.cfg"))) return own;
  absl::StatusOr<std::string> on_path = FindOnPath("python3");
  return on_path.ok() || !own.ok() ? on_path : own;
}

}  // namespace

absl::Status Download(const std::string& what, const std::string& scratch, const char* script,
                      std::vector<std::string> arguments) {
  if (OfflineFromEnvironment())
    return absl::UnavailableError("CUBINET_OFFLINE forbids downloading " + what);
  const absl::StatusOr<std::string> python = FindPython();
  if (!python.ok()) return WithContext(python.status(), "cannot download " + what);

  const std::string folder = JoinPath(scratch, "scripts");
  const absl::Cleanup remove_scripts = [&] { RemoveTree(folder); };
  CUBINET_RETURN_IF_ERROR(CreateDirectories(folder));
  for (const auto& [name, text] : ToolchainScripts())
    CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(JoinPath(folder, name), text));

  arguments.insert(arguments.begin(), {*python, JoinPath(folder, script)});
  CUBINET_ASSIGN_OR_RETURN(
      const pid_t child,
      Spawn({.arguments = arguments, .descriptors = {-1, STDERR_FILENO, STDERR_FILENO}}));
  if (WaitForExit(child) == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(
      "could not download ", what, "; that needs pip or uv, and access to a package index"));
}

}  // namespace cubinet
