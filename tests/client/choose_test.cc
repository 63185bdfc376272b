#include "client/runtime/choose.h"

#include "cubinet/runtime.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string Choose(const char* available, int capability, int driver = 13000,
                   const char* toolchain = "13.0.88") {
  const auto choice = ChooseTarget(Unwrap(TargetList::Parse(available)), toolchain,
                                   {.capability = capability, .driver_cuda = driver});
  if (!choice.ok()) return ErrorOf(choice);
  return choice->ptx ? choice->target.PtxName() : choice->target.Name();
}

TEST(ChooseTarget, TakesTheMostSpecific) {
  EXPECT_EQ(Choose("100 100f 103 103a compute_103", 103), "sm_103a");
  EXPECT_EQ(Choose("100 100f 103 compute_103", 103), "sm_103");
  EXPECT_EQ(Choose("100 100f 100a compute_103", 103), "sm_100f");
  EXPECT_EQ(Choose("80 86 90 compute_89", 89), "sm_86");
  EXPECT_EQ(Choose("90 compute_80 compute_90 compute_90a", 120), "compute_90");
  EXPECT_EQ(Choose("80 compute_80", 87), "compute_80");
}

TEST(ChooseTarget, SaysWhatThereIsAndWhatWouldDo) {
  EXPECT_THAT(Choose("80 90a 100a", 103),
              AllOf(HasSubstr("sm_80, sm_90a, sm_100a"), HasSubstr("10.3"), HasSubstr("sm_100f")));
  EXPECT_THAT(Choose("90", 90, 12080),
              AllOf(HasSubstr("13.0"), HasSubstr("12.8"), HasSubstr("580")));
  EXPECT_EQ(Choose("90", 90, 13000, "13.5.37"), "sm_90");
  EXPECT_THAT(Choose("compute_90", 90, 13000, "13.5.37"), HasSubstr("PTX is from CUDA 13.5"));
}

TEST(Kernel, DamagedCodeNeverReachesTheDriver) {
  const Artifact artifact{.format = Format::kCubin, .content = "hal", .digest = Digest::Of("half")};
  EXPECT_TRUE(absl::IsDataLoss(Kernel::Load(artifact, "k").status()));
}

}  // namespace
}  // namespace cubinet
