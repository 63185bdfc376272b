#include "compiler/runners/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

// The folders of this process's control group and of those above it, in both versions of cgroups.
// A container may see its own group at the top, under whatever name.
std::vector<std::string> GroupFolders(const std::string& root, absl::string_view controller) {
  std::vector<std::string> folders;
  const std::string groups = ReadFile(JoinPath(root, "proc/self/cgroup")).value_or("");
  for (const absl::string_view line : absl::StrSplit(groups, '\n')) {
    // "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1.
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<absl::string_view> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, controller) == 0) continue;
    const std::string top =
        JoinPath(root, absl::StrCat("sys/fs/cgroup/", fields[1].empty() ? "" : controller));
    folders.push_back(top);
    for (std::string group = NormalizePath(absl::StrCat("/", fields[2])); group.size() > 1;
         group = ParentOf(group)) {
      folders.push_back(top + group);
    }
  }
  return folders;
}

std::string Setting(const std::string& folder, const char* name) {
  return ReadFile(JoinPath(folder, name)).value_or("");
}

}  // namespace

uint32_t UsableCores(const std::string& root) {
  cpu_set_t allowed;
  uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // Without a limit, the quota is "max" or -1.
  const auto lower_to = [&](absl::string_view quota_text, absl::string_view period_text) {
    uint64_t quota = 0;
    uint64_t period = 0;
    if (absl::SimpleAtoi(quota_text, &quota) && absl::SimpleAtoi(period_text, &period) &&
        period != 0)
      cores = std::clamp<uint64_t>((quota + period - 1) / period, 1, cores);
  };
  for (const std::string& folder : GroupFolders(root, "cpu")) {
    const std::pair<std::string, std::string> limit =
        absl::StrSplit(Setting(folder, "cpu.max"), ' ');
    lower_to(limit.first, limit.second);
    lower_to(Setting(folder, "cpu.cfs_quota_us"), Setting(folder, "cpu.cfs_period_us"));
  }
  return static_cast<uint32_t>(cores);
}

uint64_t UsableMemory(const std::string& root) {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : GroupFolders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      uint64_t limit = 0;
      if (absl::SimpleAtoi(Setting(folder, name), &limit)) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace cubinet
