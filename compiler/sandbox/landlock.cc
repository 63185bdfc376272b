// Hides files with Landlock. glibc has no wrappers for its system calls.

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/sandbox/mechanisms.h"
#include "core/base/fd.h"

namespace cubinet {
namespace {

// Every file right that this kernel's Landlock knows. A right that a ruleset leaves out stays
// allowed, and one that the kernel does not know is an error. The rights are consecutive bits:
// version 1 has 13, and versions 2, 3 and 5 each added one.
uint64_t AllRights(int64_t version) {
  int count = 13;
  for (const int added_in : {2, 3, 5}) {
    if (version >= added_in) ++count;
  }
  return (uint64_t{1} << count) - 1;
}

}  // namespace

absl::Status RestrictWithLandlock(const std::vector<std::string>& visible) {
  const int64_t version =
      syscall(__NR_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) return SystemError("use Landlock");
  const landlock_ruleset_attr handled{.handled_access_fs = AllRights(version)};
  const Fd rules(
      static_cast<int>(syscall(__NR_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules.valid()) return SystemError("create Landlock rules");
  for (const std::string& path : visible) {
    const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!place.valid()) return SystemError("open " + path);
    const landlock_path_beneath_attr rule{
        .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE,
        .parent_fd = place.get()};
    if (syscall(__NR_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
      return SystemError("add a Landlock rule for " + path);
    }
  }
  if (syscall(__NR_landlock_restrict_self, rules.get(), 0) != 0)
    return SystemError("enter Landlock");
  return absl::OkStatus();
}

}  // namespace cubinet
