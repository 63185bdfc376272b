#include "compiler/sandbox/fork_gate.h"

#include <poll.h>
#include <seccomp.h>

#include <cerrno>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "compiler/sandbox/mechanisms.h"

namespace cubinet {
namespace {

// SECCOMP_USER_NOTIF_FLAG_CONTINUE, which older headers lack.
constexpr uint32_t kLetCallProceed = 1;

// This also tells libseccomp what the kernel can do, which its other functions need to know.
bool KernelHasGates() {
  constexpr unsigned kLevelOfLinux57 = 6;
  static const bool has_gates = seccomp_api_get() >= kLevelOfLinux57;
  return has_gates;
}

}  // namespace

Fd InstallForkGate() {
  if (!KernelHasGates()) return {};
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                      seccomp_release);
  const scmp_arg_cmp is_fork{0, SCMP_CMP_EQ, kGatedForkFlags, 0};
  if (seccomp_rule_add(filter.get(), SCMP_ACT_NOTIFY, SCMP_SYS(clone), 1, is_fork) != 0 ||
      seccomp_load(filter.get()) != 0)
    return {};
  return Fd(seccomp_notify_fd(filter.get()));
}

bool ForkGate::AllowOne(pid_t pid, const std::function<bool()>& order,
                        std::chrono::milliseconds patience) {
  const MutexLock lock(mutex_);
  if (!KernelHasGates() || !order()) return false;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    const auto left = (deadline - std::chrono::steady_clock::now()) / std::chrono::milliseconds(1);
    pollfd watched{listener_.get(), POLLIN, 0};
    if (left < 0 || poll(&watched, 1, static_cast<int>(left)) <= 0 || watched.revents != POLLIN)
      return false;

    seccomp_notif* request = nullptr;
    seccomp_notif_resp* response = nullptr;
    if (seccomp_notify_alloc(&request, &response) != 0) return false;
    const absl::Cleanup release = [&] { seccomp_notify_free(request, response); };
    // Whoever asked may have been killed since.
    if (seccomp_notify_receive(listener_.get(), request) != 0) continue;
    const bool is_allowed = std::cmp_equal(request->pid, pid);
    response->id = request->id;
    response->error = is_allowed ? 0 : -EPERM;
    response->flags = is_allowed ? kLetCallProceed : 0;
    const bool is_answered = seccomp_notify_respond(listener_.get(), response) == 0;
    if (is_allowed) return is_answered;
  }
}

}  // namespace cubinet
