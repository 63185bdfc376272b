// What is refused before the driver sees it. This runs on the fake driver and on a GPU, with the
// limits of compute capability 9.0.

#include <unistd.h>

#include <cstdio>

#include "tests/client/runtime/launch_fixture.h"

namespace cubinet::runtime {
namespace {

using Checks = LaunchFixture;

template <typename... Words>
void ExpectRefused(const Status& status, Words... words) {
  EXPECT_EQ(status.code(), CUBINET_INVALID_ARGUMENT) << status.message();
  for (const char* word : {words...}) EXPECT_THAT(status.message(), testing::HasSubstr(word));
}

TEST_F(Checks, Arguments) {
  const Kernel saxpy = Get("saxpy");
  const LaunchConfig config{.block = {32}};
  ExpectRefused(saxpy.Launch(config, 1), "kernel saxpy", "takes 4 arguments, not 1");
  ExpectRefused(saxpy.Launch(config, 1, 2.0, nullptr, nullptr), "parameter 1", "4 bytes", "has 8");
  ExpectRefused(saxpy.Launch(config, 1, 2, nullptr, nullptr), "parameter 1", "float", "integer");
  ExpectRefused(Get("take_4097").Launch(config, Pattern<4096>(0)), "parameter 0", "4097", "4096");
}

TEST_F(Checks, GridAndBlock) {
  const Kernel count = Get("k/count");
  ExpectRefused(count.Launch({.grid = {1, 65536}, .block = {1}}, nullptr), "kernel k/count",
                "grid.y is 65536", "65535");
  ExpectRefused(count.Launch({.grid = {1U << 31}, .block = {1}}, nullptr), "grid.x is 2147483648");
  ExpectRefused(count.Launch({.block = {1, 1, 65}}, nullptr), "block.z is 65", "64");
  ExpectRefused(count.Launch({.block = {0}}, nullptr), "block.x is 0");
  ExpectRefused(count.Launch({.block = {64, 32}}, nullptr), "2048 threads", "1024");
  ExpectRefused(count.Launch({.grid = {4, 0, 0}, .block = {32, 0, 0}}, nullptr),
                "not used must be 1");
  ExpectRefused(count.Launch({}, nullptr), "block is not set");
  ExpectRefused(Get("k/bounded").Launch({.block = {129}}, nullptr), "129 threads",
                "launch bounds allow 128");
}

TEST_F(Checks, SharedMemory) {
  ExpectRefused(
      Get("k/fill_shared").Launch({.block = {32}, .dynamic_shared_bytes = 232449}, nullptr),
      "dynamic_shared_bytes is 232449", "limit is 232448");
}

TEST_F(Checks, Clusters) {
  const Kernel any = Get("k/neighbours");
  ExpectRefused(any.Launch({.grid = {6}, .block = {1}, .cluster = {4}}, nullptr), "grid.x is 6",
                "cluster.x, which is 4");
  ExpectRefused(any.Launch({.grid = {8, 4}, .block = {1}, .cluster = {8, 4}}, nullptr), "32 blocks",
                "limit is 16");
  const Kernel pairs = Get("k/pairs");
  ExpectRefused(pairs.Launch({.grid = {4}, .block = {1}, .cluster = {4}}, nullptr),
                "requires (2, 1, 1)");
  ExpectRefused(pairs.Launch({.grid = {3}, .block = {1}}, nullptr), "grid.x is 3");
}

TEST_F(Checks, AGridOfClusters) {
  const Kernel pairs = Get("k/whole_pairs");
  EXPECT_EQ(Must(pairs.Describe()).grid_counts_clusters, 1);
  ExpectRefused(pairs.Launch({.grid = {1U << 30}}, nullptr), "grid.x is 1073741824",
                "1073741823 clusters of 2 blocks");
  ExpectRefused(pairs.Launch({.grid = {50001}, .cooperative = true}, nullptr), "100002 blocks");
}

TEST_F(Checks, Attributes) {
  const Kernel count = Get("k/count");
  ExpectRefused(count.Launch({.grid = {100000}, .block = {1}, .cooperative = true}, nullptr),
                "100000 blocks", "can run at once");
  ExpectRefused(count.Launch({.block = {1}, .priority = -100}, nullptr), "priority is -100");
  ExpectRefused(count.Launch({.block = {1}, .programmatic = true}, nullptr),
                "never waits for its predecessor", "without_wait");
  ExpectRefused(count.Launch({.block = {1}, .trigger_at_start = true}, nullptr),
                "no programmatic_event");
  ExpectRefused(count.Launch({.block = {1}, .carveout_percent = 101}, nullptr),
                "carveout_percent is 101", "100");
  ExpectRefused(count.Launch({.block = {1}, .carveout_percent = 50, .blocks_per_sm = 2}, nullptr),
                "both set");
  ExpectRefused(
      count.Launch({.block = {1}, .dynamic_shared_bytes = 100000, .blocks_per_sm = 3}, nullptr),
      "blocks_per_sm is 3", "limit is 2");
}

TEST_F(Checks, TensorMaps) {
  const std::array<char, 64> zeros{};
  const DeviceBuffer buffer = Must(DeviceBuffer::CopyOf(zeros.data(), zeros.size()));
  const auto changed = [&](auto change) {
    cubinet_tensor_layout layout{.address = buffer.get(),
                                 .element = CUBINET_F32,
                                 .rank = 2,
                                 .shape = {64, 64},
                                 .box = {16, 8}};
    change(layout);
    return CreateTensorMap(layout).status();
  };
  Must(changed([](auto&) {}));
  Must(changed([](auto& it) {
    it.shape[1] = it.box[1] = 1;
    it.strides[1] = 4;
  }));
  ExpectRefused(changed([&](auto& it) { it.address = static_cast<char*>(buffer.get()) + 4; }),
                "address", "multiple of 16");
  ExpectRefused(changed([](auto& it) { it.shape[0] = 63; }), "strides[1] is 252", "multiple of 16");
  ExpectRefused(changed([](auto& it) { it.box[0] = 3; }), "box[0] spans 12");
  ExpectRefused(changed([](auto& it) { it.box[1] = 257; }), "box[1] is 257", "256");
  ExpectRefused(changed([](auto& it) { it.swizzle_bytes = 32; }), "spans 64", "allows 32");
  ExpectRefused(changed([](auto& it) { it.strides[0] = 4; }), "strides[1] is 0");
  ExpectRefused(changed([](auto& it) { it.rank = 6; }), "rank is 6");
}

TEST_F(Checks, TheCApiTakesNullAndOtherSizes) {
  ExpectRefused(Kernel().Launch({}), "`kernel` is NULL");
  const Kernel count = Get("k/count");
  ExpectRefused(Status(cubinet_launch(count.get(), nullptr, nullptr, nullptr, 0)),
                "`config` is NULL");
  struct {
    cubinet_launch_config config = cubinet_launch_config_1d(0, 1);
    uint64_t later_field = 0;
  } newer;
  const cubinet_type type = TypeOf<void*>();
  const void* value = &newer.later_field;
  const auto launch = [&] {
    return Status(cubinet_launch(count.get(), &newer.config, &value, &type, 1));
  };
  newer.config.struct_size = sizeof newer;
  Must(launch());
  newer.later_field = 1;
  ExpectRefused(launch(), "newer runtime");
  newer.config.struct_size = 0;
  ExpectRefused(launch(), "struct_size is 0");
}

TEST_F(Checks, AChildOfForkGetsAPromptError) {
  const Kernel count = Get("k/count");
  const auto launch = [&] {
    alarm(10);
    const Status status = count.Launch({.block = {1}}, nullptr);
    std::fputs(status.message().c_str(), stderr);
    _exit(status.code());
  };
  EXPECT_EXIT(launch(), testing::ExitedWithCode(CUBINET_INCOMPATIBLE), "k/count.*child of fork");
}

}  // namespace
}  // namespace cubinet::runtime
