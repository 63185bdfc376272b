#include "compiler/runners/machine.h"

#include <map>

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

class Machine : public testing::Test {
 protected:
  void Write(const std::map<std::string, std::string>& files) const {
    for (const auto& [name, text] : files) folder.Write(name, text);
  }

  const ScratchFolder folder;
  const std::string root = folder.Path("");
  const uint32_t all_cores = UsableCores(root);
};

TEST_F(Machine, TheLimitOfAGroupAboveCounts) {
  Write({{"proc/self/cgroup", "0::/pod/container\n"},
         {"sys/fs/cgroup/pod/cpu.max", "50000 100000\n"},
         {"sys/fs/cgroup/pod/memory.max", "1048576\n"},
         {"sys/fs/cgroup/pod/container/cpu.max", "max 100000\n"},
         {"sys/fs/cgroup/pod/container/memory.max", "max\n"}});
  EXPECT_EQ(UsableCores(root), 1);
  EXPECT_EQ(UsableMemory(root), 1048576);
}

TEST_F(Machine, APartOfACoreIsRoundedUp) {
  Write({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}});
  EXPECT_EQ(UsableCores(root), std::min(all_cores, 2U));
}

TEST_F(Machine, TheFirstVersionOfCgroups) {
  Write({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"}});
  EXPECT_EQ(UsableCores(root), all_cores);
  Write({{"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n"}});
  EXPECT_EQ(UsableCores(root), 1);
}

}  // namespace
}  // namespace cubinet
