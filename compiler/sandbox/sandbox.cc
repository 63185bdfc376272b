#include "compiler/sandbox/sandbox.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "absl/strings/match.h"
#include "compiler/sandbox/mechanisms.h"
#include "core/base/fd.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

// These are in the order of SandboxMode.
constexpr std::array<absl::string_view, 4> kModeNames = {"auto", "landlock", "namespaces",
                                                         "unconfined"};

// A process has all capabilities in a user namespace that it has made, and a server that runs as
// root has them anyway.
absl::Status DropCapabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) return SystemError("drop capabilities");
  return absl::OkStatus();
}

// Confinement cannot be undone, so a process that is thrown away finds out whether a mode works.
absl::Status TryInChild(SandboxMode mode, const std::vector<std::string>& visible) {
  CUBINET_ASSIGN_OR_RETURN(const Fd reason, CreateMemoryFile());
  const pid_t child = fork();
  if (child < 0) return SystemError("fork");
  if (child == 0) {
    const absl::Status status = Confine(mode, visible);
    WriteAll(reason.get(), status.message()).IgnoreError();
    _exit(status.ok() ? 0 : 1);
  }
  if (WaitForExit(child) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(ReadFromStart(reason.get()).value_or(""));
}

}  // namespace

absl::string_view SandboxModeName(SandboxMode mode) {
  return kModeNames[static_cast<size_t>(mode)];
}

absl::StatusOr<SandboxMode> ParseSandboxMode(absl::string_view name) {
  for (size_t i = 0; i < kModeNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kModeNames[i])) return static_cast<SandboxMode>(i);
  }
  return Rejected("'", name, "' is no sandbox: use auto, landlock, namespaces or unconfined");
}

absl::StatusOr<SandboxMode> ChooseSandbox(SandboxMode wanted,
                                          const std::vector<std::string>& visible) {
  if (wanted == SandboxMode::kUnconfined) return wanted;
  std::string reasons;
  for (const SandboxMode mode : {SandboxMode::kLandlock, SandboxMode::kNamespaces}) {
    if (wanted != mode && wanted != SandboxMode::kAuto) continue;
    const absl::Status status = TryInChild(mode, visible);
    if (status.ok()) return mode;
    absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", SandboxModeName(mode), ": ",
                    status.message());
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "compilers cannot be confined here (", reasons,
      "). They need seccomp, and Landlock (Linux 5.13) or user namespaces. A container's seccomp "
      "profile must allow the landlock_* calls, as Docker's does from 23 on, or else unshare, "
      "mount "
      "and pivot_root. If all input is trusted, start cubinetd with "
      "`--sandbox unconfined` (for the per-user server, put `sandbox = \"unconfined\"` in "
      "~/.config/cubinet/cubinetd.toml)"));
}

absl::Status Confine(SandboxMode mode, const std::vector<std::string>& visible, Forks forks) {
  if (mode == SandboxMode::kUnconfined) return absl::OkStatus();
  // The kernel asks for this before an unprivileged process may use Landlock or seccomp.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return SystemError("give up new privileges");
  if (mode == SandboxMode::kNamespaces) {
    CUBINET_RETURN_IF_ERROR(EnterEmptyNamespaces(visible));
  } else {
    CUBINET_RETURN_IF_ERROR(RestrictWithLandlock(visible));
  }
  CUBINET_RETURN_IF_ERROR(DropCapabilities());
  // The filter comes last, since it forbids the calls that the steps above make.
  return FilterSystemCalls(forks);
}

}  // namespace cubinet
