#include "client/bundle/choose.h"

#include "tests/client/bundle/sample_entries.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string Choose(const char* available, int capability, int driver = 13000,
                   const char* toolchain = "13.0.88", bool allow_ptx = true) {
  Entry entry = SampleEntry("k", available);
  entry.toolchain.version = toolchain;
  const auto choice = ChooseVariant(entry, {capability, driver}, allow_ptx);
  return choice.ok() ? (*choice)->TargetName() : ErrorOf(choice);
}

TEST(ChooseVariant, TakesTheMostSpecific) {
  EXPECT_EQ(Choose("100 100f 103 103a compute_103", 103), "sm_103a");
  EXPECT_EQ(Choose("100 100f 103 compute_103", 103), "sm_103");
  EXPECT_EQ(Choose("100 100f 100a compute_103", 103), "sm_100f");
  EXPECT_EQ(Choose("80 86 90 compute_89", 89), "sm_86");
  EXPECT_EQ(Choose("90 compute_80 compute_90 compute_90a", 120), "compute_90");
  EXPECT_EQ(Choose("80 compute_80", 87), "compute_80");
  EXPECT_EQ(Choose("70 72 80", 75), "sm_70");
}

TEST(ChooseVariant, SaysWhatThereIsAndWhatWouldDo) {
  EXPECT_THAT(Choose("80 90a 100a", 103),
              AllOf(HasSubstr("sm_80, sm_90a, sm_100a"), HasSubstr("10.3"), HasSubstr("sm_100f")));
  EXPECT_THAT(Choose("90", 90, 12080),
              AllOf(HasSubstr("13.0"), HasSubstr("12.8"), HasSubstr("580")));
  EXPECT_EQ(Choose("90", 90, 13000, "13.5.37"), "sm_90");
  EXPECT_THAT(Choose("compute_90", 90, 13000, "13.5.37"), HasSubstr("PTX is from CUDA 13.5"));
  EXPECT_THAT(Choose("compute_90", 90, 13000, "13.0.88", false), HasSubstr("allow PTX"));
}

TEST(ChooseVariant, KnowsThatALaterGpuMayHaveLessSharedMemory) {
  Entry entry = SampleEntry("k", "80");
  entry.variants[0].kernel.dynamic_shared_bytes = 120000;
  EXPECT_TRUE(ChooseVariant(entry, {80}, false).ok());
  EXPECT_THAT(ErrorOf(ChooseVariant(entry, {86}, false)),
              AllOf(HasSubstr("120000"), HasSubstr("101376")));
}

TEST(ParseDevice, TakesWhatPeopleWrite) {
  EXPECT_EQ(Unwrap(ParseDevice("SM_103", "")).capability, 103);
  for (const char* driver : {"570", "570.86.15", "572", "12.8", "12080"}) {
    EXPECT_EQ(Unwrap(ParseDevice("9.0", driver)).driver_cuda, 12080) << driver;
  }
  EXPECT_THAT(ErrorOf(ParseDevice("9.0", "new")), HasSubstr("'new' is no driver"));
}

TEST(ParseDevice, ClaimsNothingOfDriversThatItDoesNotKnow) {
  EXPECT_EQ(Unwrap(ParseDevice("9.0", "610.43.02")).driver_cuda, 13030);
  Entry entry = SampleEntry("k", "compute_90");
  const auto choose = [&](const char* driver) {
    return ChooseVariant(entry, Unwrap(ParseDevice("9.0", driver)), true);
  };
  entry.toolchain.version = "13.5.37";
  EXPECT_THAT(ErrorOf(choose("615")), testing::EndsWith("the driver knows 13.4"));
  EXPECT_TRUE(choose("620").ok());
  EXPECT_TRUE(choose("700").ok());
  entry.toolchain.version = "13.6.1";
  EXPECT_THAT(ErrorOf(choose("700")), HasSubstr("give its CUDA version"));
}

}  // namespace
}  // namespace cubinet
