#include <rapidcheck.h>

#include "client/guard/comparison.h"
#include "client/guard/edits.h"
#include "client/guard/occupancy.h"
#include "client/guard/rule.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Edits, AreTheFewestThatLeadFromOneTextToTheOther) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& choices) {
    std::vector<std::string> before;
    std::vector<std::string> after;
    size_t shared = 0;
    for (const uint8_t choice : choices) {
      if (choice % 3 != 0) before.push_back(std::to_string(choice % 5));
      if (choice % 3 != 1) after.push_back(std::to_string(choice % 5));
      shared += choice % 3 == 2 ? 1 : 0;
    }
    size_t row = 0;
    size_t column = 0;
    size_t kept = 0;
    for (const Edit edit : EditsBetween(before, after)) {
      if (edit == Edit::kKeep) RC_ASSERT(before.at(row) == after.at(column));
      kept += edit == Edit::kKeep ? 1 : 0;
      row += edit != Edit::kAdd ? 1 : 0;
      column += edit != Edit::kRemove ? 1 : 0;
    }
    RC_ASSERT(row == before.size());
    RC_ASSERT(column == after.size());
    RC_ASSERT(kept >= shared);
  }));
}

KernelInfo Kernel(uint32_t registers = 32) {
  return {.target = Unwrap(Target::Parse("90")),
          .assembled = true,
          .registers = registers,
          .spill_bytes = 0};
}

std::vector<std::string> Regressions(const Specimen& before, const Specimen& after,
                                     const Thresholds& limits = {}) {
  KernelDiff diff{.before = before, .after = after};
  Compare(diff, limits);
  std::vector<std::string> metrics;
  for (const Change& change : diff.changes) {
    if (change.regression) metrics.push_back(change.metric);
  }
  return metrics;
}

Specimen Sass(InstructionCounts counts) { return {.kernel = Kernel(), .sass = std::move(counts)}; }
Specimen Ptx(const char* counts) { return {.kernel = {.ptx_instructions = counts}}; }

TEST(Compare, FindsNarrowerAccesses) {
  EXPECT_THAT(Regressions(Sass({{"STG.E.128", 8}}), Sass({{"STG.E.U16", 64}})),
              ElementsAre("global stores"));
  EXPECT_THAT(Regressions(Sass({{"LDS.128", 2}}), Sass({{"LDS.64", 4}})),
              ElementsAre("shared loads"));
  EXPECT_THAT(Regressions(Sass({{"LDS.128", 2}}), Sass({{"LDS.64", 4}}), {.narrowing_percent = 50}),
              ElementsAre());
  EXPECT_THAT(Regressions(Ptx("ld.global.nc.v4.f32=1"), Ptx("ld.global.nc.f32=4")),
              ElementsAre("global loads"));
}

TEST(Compare, FindsAFewNarrowedAccessesAmongMany) {
  EXPECT_THAT(Regressions(Sass({{"STG.E.128", 24}}), Sass({{"STG.E.128", 23}, {"STG.E", 4}})),
              ElementsAre("global stores"));
  EXPECT_THAT(Regressions(Sass({{"STG.E.128", 24}}), Sass({{"STG.E.128", 24}, {"STG.E", 4}})),
              ElementsAre());
}

TEST(Compare, PassesWhatIsMerelyDifferent) {
  EXPECT_THAT(Regressions(Ptx("st.global.v4.u32=8"), Ptx("st.global.v4.b32=8")), ElementsAre());
  EXPECT_THAT(Regressions(Ptx("st.global.v4.u32=8"), Ptx("st.global.v2.b64=8")), ElementsAre());
  EXPECT_THAT(Regressions(Sass({{"LDG.E.LTC128B", 1}}), Sass({{"LDG.E.CONSTANT", 1}})),
              ElementsAre());
  // Less unrolling, and a wide load that is gone.
  EXPECT_THAT(
      Regressions(Sass({{"LDG.E.128", 8}, {"LDG.E", 4}}), Sass({{"LDG.E.128", 2}, {"LDG.E", 1}})),
      ElementsAre());
  EXPECT_THAT(Regressions(Sass({{"LDG.E.128", 1}, {"LDG.E", 1}}), Sass({{"LDG.E", 1}})),
              ElementsAre());
}

TEST(Compare, FindsLostInstructions) {
  EXPECT_THAT(Regressions(Sass({{"HGMMA.64x64x16.F32", 4}}), Sass({{"FFMA", 900}})),
              ElementsAre("tensor-core instructions"));
  EXPECT_THAT(Regressions(Sass({{"UTMALDG.2D", 2}}), Sass({{"FFMA", 1}})),
              ElementsAre("async-copy instructions"));
  EXPECT_THAT(Regressions(Ptx("cp.async.cg.shared.global=2 wgmma.mma_async.sync=9"),
                          Ptx("wgmma.fence=9 cp.async.wait_all=2")),
              ElementsAre("tensor-core instructions", "async-copy instructions"));
}

TEST(Compare, FindsSpillsAndLowerOccupancy) {
  Specimen spilling{Kernel()};
  spilling.kernel.spill_bytes = 16;
  EXPECT_THAT(Regressions({Kernel()}, spilling), ElementsAre("spills"));
  EXPECT_THAT(Regressions({Kernel()}, spilling, {.spill_bytes = 16}), ElementsAre());
  EXPECT_THAT(Regressions(spilling, {Kernel()}), ElementsAre());
  EXPECT_THAT(Regressions({Kernel(64)}, {Kernel(65)}), ElementsAre("occupancy"));
  EXPECT_THAT(Regressions({Kernel(60)}, {Kernel(64)}), ElementsAre());
}

TEST(Compare, NothingRegressesAgainstItself) {
  const auto opcode = rc::gen::element<std::string>("STG.E", "STG.E.128", "LDS.U8", "HMMA",
                                                    "LDGSTS.E.64", "STL", "", ".");
  EXPECT_TRUE(rc::check([&] {
    const Specimen any =
        Sass(*rc::gen::container<InstructionCounts>(3, opcode, rc::gen::inRange<uint64_t>(0, 99)));
    RC_ASSERT(Regressions(any, any, {0, 0, 0, 0, 1}).empty());
  }));
}

TEST(Occupancy, FollowsRegistersAndSharedMemory) {
  EXPECT_EQ(OccupancyPercent(Kernel(32)), 100);
  EXPECT_EQ(OccupancyPercent(Kernel(40)), 75);
  EXPECT_EQ(OccupancyPercent(Kernel(255)), 12);
  KernelInfo large = Kernel();
  large.dynamic_shared_bytes = 100000;
  large.max_threads = 512;
  EXPECT_EQ(OccupancyPercent(large), 50);
}

TEST(Occupancy, FollowsTheTarget) {
  const auto occupancy = [](const char* target, uint32_t registers, uint32_t shared_bytes) {
    KernelInfo kernel = Kernel(registers);
    kernel.target = Unwrap(Target::Parse(target));
    kernel.dynamic_shared_bytes = shared_bytes;
    return OccupancyPercent(kernel);
  };
  // Turing reserves nothing, so two such blocks fill its 64 KiB.
  EXPECT_EQ(occupancy("sm_75", 32, 32768), 25);
  EXPECT_EQ(occupancy("sm_75", 32, 32769), 12);
  EXPECT_EQ(occupancy("sm_75", 64, 0), 100);
  EXPECT_EQ(occupancy("sm_61", 32, 49152), 12);
  EXPECT_EQ(occupancy("sm_88", 40, 0), 100);
  EXPECT_EQ(occupancy("sm_107", 64, 0), 100);
  EXPECT_EQ(occupancy("sm_107", 32, 150000), 12);
  EXPECT_EQ(occupancy("sm_107", 32, 300000), 12);
}

TEST(Patterns, MatchAMnemonicAndSomeModifiers) {
  const InstructionCounts counts = {{"STG.E.128", 1},
                                    {"STG.E.128.STRONG.GPU", 2},
                                    {"STG.E", 4},
                                    {"STS.128", 8},
                                    {"st.volatile.global.u16", 16},
                                    {"st.global.v4.b16", 32},
                                    {"ld.shared::cta.f32", 64}};
  EXPECT_EQ(CountMatching(counts, "STG*.128"), 3);
  EXPECT_EQ(CountMatching(counts, "STG.128"), 3);
  EXPECT_EQ(CountMatching(counts, "st.v4.u16"), 32);
  EXPECT_EQ(CountMatching(counts, "STG.32"), 4);
  EXPECT_EQ(CountMatching(counts, "stg"), 7);
  EXPECT_EQ(CountMatching(counts, "st.global.b16"), 16);
  EXPECT_EQ(CountMatching(counts, "st.global"), 48);
  EXPECT_EQ(CountMatching(counts, "ld.shared"), 64);
}

TEST(Rule, AMisspellingIsAnError) {
  for (const auto& [text, nearest] :
       std::map<std::string, std::string>{{"register <= 1", "'registers'"},
                                          {"sas:STG > 0", "'sass:PATTERN'"},
                                          {"sass:STGG == 0", "'STG'"},
                                          {"ptx:st.glbal.b16 == 0", "'global'"},
                                          {"sass:STG*.182 >= 1", "is no modifier"},
                                          {"ptx: == 0", "ptx:PATTERN"},
                                          {"spills = 0", "OP"}}) {
    EXPECT_THAT(ErrorOf(Rule::Parse(text)), HasSubstr(nearest)) << text;
  }
  for (const char* text : {"SPILLS==0", "sass:*NEW > 0", "ptx:ld.global.L2::128B.v4.* > 0",
                           "ptx:cvt.rn.bf16x2.f32 >= 1", "sass:LD*.64 < 9"}) {
    EXPECT_EQ(ErrorOf(Rule::Parse(text)), "");
  }
}

}  // namespace
}  // namespace cubinet
