// read_only_disk PROGRAM ARGUMENTS...: runs a program that can write to nothing but /dev and /proc.

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>

int main(int argc, char** argv) {
  constexpr __u64 kReads =
      LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  constexpr __u64 kWrites = (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1) & ~kReads;
  const landlock_ruleset_attr handled{.handled_access_fs = kWrites};
  const auto rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  for (const char* folder : {"/dev", "/proc"}) {
    const landlock_path_beneath_attr rule{.allowed_access = kWrites,
                                          .parent_fd = open(folder, O_PATH | O_CLOEXEC)};
    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  }
  if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      syscall(SYS_landlock_restrict_self, rules, 0) == 0) {
    execvp(argv[1], argv + 1);
  }
  std::perror("read_only_disk");
  return 2;
}
