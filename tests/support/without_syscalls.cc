// without_syscalls SYSCALL PROGRAM ARGUMENTS...: runs a program for which that system call fails.

#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

int main(int argc, char** argv) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  if (argc > 2 &&
      seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(argv[1]), 0) ==
          0 &&
      seccomp_load(filter) == 0) {
    execvp(argv[2], argv + 2);
  }
  std::perror("without_syscalls");
  return 2;
}
