#include "cubinet/target.h"

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;

TEST(Target, TakesEverySpelling) {
  for (const char* text : {"sm_90a", "SM_90A", "sm90a", "90a", "9.0a", " compute_90a "}) {
    EXPECT_EQ(Unwrap(Target::Parse(text)).Name(), "sm_90a") << text;
  }
  EXPECT_EQ(Unwrap(Target::Parse("10.3f")).PtxName(), "compute_103f");
}

TEST(Target, RefusesTheRest) {
  for (const char* text : {"", "sm_", "9", "9.", "090", "sm_90b", "90af", "-90", "9.00", "1000"}) {
    EXPECT_FALSE(Target::Parse(text).ok()) << text;
  }
}

TEST(TargetList, ReadsPyTorchsLists) {
  EXPECT_THAT(Unwrap(TargetList::Parse("9.0a+PTX;8.0 8.0,\t12.0+ptx;")).Names(),
              ElementsAre("sm_80", "sm_90a", "sm_120", "compute_90a", "compute_120"));
  EXPECT_THAT(Unwrap(TargetList::Parse("Ampere compute_90")).Names(),
              ElementsAre("sm_80", "sm_86", "compute_86", "compute_90"));
}

}  // namespace
}  // namespace cubinet
