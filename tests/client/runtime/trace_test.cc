#include "client/runtime/trace.h"

#include <gtest/gtest.h>

namespace cubinet {
namespace {

// Its SM's clock has two cycles to the nanosecond, and was at `origin` at time 0.
TraceRecord Range(uint32_t sm, uint64_t origin, uint64_t start, uint64_t end) {
  return {.start_cycle = origin + 2 * start,
          .end_cycle = origin + 2 * end,
          .nanoseconds = 5'000'000 + end / 32 * 32,
          .sm = sm,
          .flags = TraceRecord::kRange};
}

TEST(PlaceInTime, JoinsClocksWithOtherOrigins) {
  const auto events =
      PlaceInTime({Range(7, 1ULL << 50, 500, 507), Range(0, 100, 0, 64),
                   Range(0, 100, 32'000, 32'064), Range(7, 1ULL << 50, 64'000, 64'000)},
                  9);
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[0].start_nanoseconds, 0);
  EXPECT_EQ(events[1].sm, 7);
  EXPECT_NEAR(events[1].start_nanoseconds, 500, 32);
  // Shorter than a step of the timer.
  EXPECT_NEAR(events[1].nanoseconds, 7, 0.1);
  EXPECT_NEAR(events[3].start_nanoseconds, 64'000, 32);
}

TEST(PlaceInTime, GoesByTheRatedClockWhereItCannotMeasure) {
  EXPECT_TRUE(PlaceInTime({}, 1).empty());
  EXPECT_EQ(PlaceInTime({Range(0, 0, 10, 1010), Range(0, 0, 10, 1030)}, 0.5).at(0).nanoseconds,
            1000);
}

}  // namespace
}  // namespace cubinet
