// Limits a job to the system calls that compilers need. This is what keeps it from the network and
// from other processes, and it closes the gaps that Landlock leaves.

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "absl/strings/str_split.h"
#include "compiler/sandbox/mechanisms.h"
#include "core/base/fd.h"

namespace cubinet {
namespace {

// These are allowed with any arguments. A job arrives through recvmsg after the process is
// confined, and execve turns the process into a tool such as ptxas, which stays confined.
constexpr absl::string_view kAllowed =
    "arch_prctl brk clock_getres clock_gettime clock_nanosleep close close_range dup dup2 dup3 "
    "execve exit exit_group fstat ftruncate futex getegid geteuid getgid getpid getrandom "
    "getrlimit getrusage gettid gettimeofday getuid lseek madvise memfd_create mincore mmap "
    "mprotect mremap munmap nanosleep pread64 pwrite64 read readv recvmsg restart_syscall rseq "
    "rt_sigaction rt_sigprocmask rt_sigreturn sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_yield set_robust_list set_tid_address setrlimit sigaltstack sysinfo "
    "times write writev";

// These fail with ENOENT. Landlock does not hide a file's existence or times, and ptxas writes
// those of the files that line info names into the cubin.
constexpr absl::string_view kFailAsAbsent =
    "access faccessat faccessat2 getcwd lstat readlink readlinkat stat statfs";

// Keeps the first error of Add(), for Load() to report.
class Filter {
 public:
  template <typename... Conditions>
  void Add(uint32_t action, absl::string_view name, Conditions... conditions) {
    const int call = seccomp_syscall_resolve_name(std::string(name).c_str());
    // A negative number is a call that this architecture does not have.
    if (call < 0 || error_ != 0) return;
    error_ = -seccomp_rule_add(context_.get(), action, call, sizeof...(conditions), conditions...);
  }

  absl::Status Load() {
    if (error_ == 0) error_ = -seccomp_load(context_.get());
    errno = error_;
    return error_ == 0 ? absl::OkStatus() : SystemError("install a seccomp filter");
  }

 private:
  // ENOSYS makes glibc fall back from clone3 and statx to calls whose arguments can be checked.
  std::unique_ptr<void, void (*)(void*)> context_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                  seccomp_release};
  int error_ = 0;
};

scmp_arg_cmp Equals(unsigned argument, uint64_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }

scmp_arg_cmp Masked(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

}  // namespace

absl::Status FilterSystemCalls(Forks forks) {
  Filter filter;
  for (const auto name : absl::StrSplit(kAllowed, ' ')) filter.Add(SCMP_ACT_ALLOW, name);
  for (const auto name : absl::StrSplit(kFailAsAbsent, ' '))
    filter.Add(SCMP_ACT_ERRNO(ENOENT), name);
  // glibc uses this one call for both fstat() and stat(). Only fstat() passes AT_EMPTY_PATH.
  filter.Add(SCMP_ACT_ALLOW, "newfstatat", Masked(3, AT_EMPTY_PATH, AT_EMPTY_PATH));
  filter.Add(SCMP_ACT_ERRNO(ENOENT), "newfstatat", Masked(3, AT_EMPTY_PATH, 0));

  // Landlock does not check O_PATH, nor, before version 3, O_TRUNC on a file opened for reading.
  for (const auto& [name, flags_argument] : {std::pair{"open", 1}, std::pair{"openat", 2}}) {
    filter.Add(SCMP_ACT_ALLOW, name, Masked(flags_argument, O_PATH | O_TRUNC, 0));
    filter.Add(SCMP_ACT_ALLOW, name, Masked(flags_argument, O_PATH | O_ACCMODE, O_WRONLY));
    filter.Add(SCMP_ACT_ALLOW, name, Masked(flags_argument, O_PATH | O_ACCMODE, O_RDWR));
  }
  for (const int command : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL}) {
    filter.Add(SCMP_ACT_ALLOW, "fcntl", Equals(1, command));
  }
  // A job may start threads, but no process.
  filter.Add(SCMP_ACT_ALLOW, "clone", Masked(0, CLONE_THREAD, CLONE_THREAD));
  // It may name, limit and signal only itself. To prlimit64, process 0 is the caller.
  filter.Add(SCMP_ACT_ALLOW, "prlimit64", Equals(0, 0));
  filter.Add(SCMP_ACT_ALLOW, "prctl", Equals(0, PR_SET_NAME));
  if (forks == Forks::kGated) {
    filter.Add(SCMP_ACT_ALLOW, "clone", Equals(0, kGatedForkFlags));
    filter.Add(SCMP_ACT_ALLOW, "prctl", Equals(0, PR_SET_PDEATHSIG), Equals(1, SIGKILL));
    // Otherwise its children, which share its sandbox, could open each other's files in /proc.
    filter.Add(SCMP_ACT_ALLOW, "prctl", Equals(0, PR_SET_DUMPABLE), Equals(1, 0));
  } else {
    // A child would inherit this rule, and with it the right to signal its maker.
    filter.Add(SCMP_ACT_ALLOW, "tgkill", Equals(0, syscall(SYS_getpid)));
  }
  return filter.Load();
}

}  // namespace cubinet
