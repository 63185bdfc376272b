// What reaches the driver. tests/gpu/ observes the effects of the same launches.

#include <cstring>
#include <thread>

#include "tests/client/runtime/launch_fixture.h"
#include "tests/support/fake_cuda.h"

namespace {
thread_local size_t allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_malloc(size_t size);
extern "C" __attribute__((visibility("default"))) void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace cubinet::runtime {
namespace {

using fake_cuda::Seen;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Attributes = decltype(fake_cuda::Launch::attributes);

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value),
          sizeof value};  // NOLINT(bugprone-sizeof-expression)
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* Handle(uintptr_t number) { return reinterpret_cast<void*>(number); }

void* StreamOfNewContext(int device) {
  const OtherContext other(device);
  return NewStream();
}

class Fake : public LaunchFixture {
 protected:
  Fake() { Seen() = {.initialised = Seen().initialised}; }

  // With one null pointer as its argument.
  fake_cuda::Launch Run(const std::string& id, LaunchConfig config) const {
    if (config.block.x == 0) config.block = {32};
    Must(Get(id).Launch(config, nullptr));
    return Seen().launches.back();
  }
};

TEST_F(Fake, ShapesStreamAndArguments) {
  const Kernel saxpy = Get("saxpy");
  void* stream = NewStream();
  Must(saxpy.Launch({.grid = {2, 3, 4}, .block = {5, 6, 7}, .stream = stream}, 9, 2.5F, Handle(16),
                    nullptr));
  const fake_cuda::Launch& launch = Seen().launches.at(0);
  EXPECT_EQ(launch.target, "sm_90a");
  EXPECT_THAT(launch.grid, ElementsAre(2, 3, 4));
  EXPECT_THAT(launch.block, ElementsAre(5, 6, 7));
  EXPECT_EQ(launch.stream, stream);
  EXPECT_EQ(launch.attributes, Attributes());
  EXPECT_THAT(launch.arguments,
              ElementsAre(BytesOf(9), BytesOf(2.5F), BytesOf(Handle(16)), BytesOf(Handle(0))));
}

TEST_F(Fake, LargeStructs) {
  Must(Get("take_4097").Launch({.block = {1}}, Pattern<4097>(1)));
  Must(Get("take_32764").Launch({.block = {1}}, Pattern<32764>(2)));
  EXPECT_TRUE(Seen().launches.at(0).arguments.at(0) == BytesOf(Pattern<4097>(1)));
  EXPECT_TRUE(Seen().launches.at(1).arguments.at(0) == BytesOf(Pattern<32764>(2)));
}

TEST_F(Fake, EachAttribute) {
  const auto of = [&](const LaunchConfig& config) { return Run("k/follow", config).attributes; };
  EXPECT_EQ(of({.cooperative = true}), (Attributes{{2, {1}}}));
  EXPECT_EQ(of({.grid = {4, 2}, .cluster = {4, 2}}), (Attributes{{4, {4, 2, 1}}}));
  EXPECT_EQ(of({.programmatic = true}), (Attributes{{6, {1}}}));
  EXPECT_EQ(of({.programmatic_event = Handle(48), .trigger_at_start = true}),
            (Attributes{{7, {48, 0, 0, 1}}}));
  EXPECT_EQ(of({.priority = -3}), (Attributes{{8, {-3}}}));
  EXPECT_EQ(of({.completion_event = Handle(64)}), (Attributes{{12, {64}}}));
  EXPECT_EQ(of({.carveout_percent = 0}), (Attributes{{14, {0}}}));
  // Four blocks of 16 KiB and the driver's 1 KiB take 29.8% of 228 KiB.
  EXPECT_EQ(of({.dynamic_shared_bytes = 16384, .blocks_per_sm = 4}), (Attributes{{14, {30}}}));
  EXPECT_EQ(Run("k/count", {.programmatic = true, .without_wait = true}).attributes,
            (Attributes{{6, {1}}}));
}

TEST_F(Fake, SharedMemory) {
  for (const uint32_t bytes : {49152, 49153, 232448}) {
    EXPECT_EQ(Run("k/fill_shared", {.dynamic_shared_bytes = bytes}).shared_bytes, bytes);
  }
  EXPECT_EQ(Run("declares_100000", {}).shared_bytes, 100000);
  EXPECT_THAT(warnings, ElementsAre());
  EXPECT_EQ(Run("declares_100000", {.dynamic_shared_bytes = 512}).shared_bytes, 512);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("is 512"), HasSubstr("declares 100000"))));
}

TEST_F(Fake, AnEmptyGridOnlyRecordsItsEvents) {
  Must(Get("k/count").Launch(
      {.grid = {0}, .block = {0}, .programmatic_event = Handle(16), .completion_event = Handle(32)},
      nullptr));
  EXPECT_EQ(Seen().launches.size(), 0);
  EXPECT_THAT(Seen().recorded_events, ElementsAre(Handle(16), Handle(32)));
}

TEST_F(Fake, ADriverErrorComesWithTheLaunch) {
  Seen().launch_result = 701;
  const Status status = Get("k/count").Launch({.grid = {7}, .block = {32}}, nullptr);
  EXPECT_EQ(status.code(), CUBINET_DRIVER_ERROR);
  EXPECT_THAT(status.message(),
              AllOf(HasSubstr("kernel k/count"), HasSubstr("grid (7, 1, 1)"), HasSubstr("701")));
}

TEST_F(Fake, EachGpuGetsItsOwnCodeAndLimits) {
  const Kernel kernel = Get("k/follow");
  {
    const OtherContext ampere(1);
    Must(kernel.Launch({.block = {1}}, nullptr));
    EXPECT_THAT(kernel.Launch({.block = {1}, .dynamic_shared_bytes = 200000}, nullptr).message(),
                HasSubstr("limit is 166912"));
    EXPECT_THAT(kernel.Launch({.grid = {2}, .block = {1}, .cluster = {2}}, nullptr).message(),
                HasSubstr("needs compute capability 9.0"));
  }
  Must(kernel.Launch({.block = {1}}, nullptr));
  EXPECT_EQ(Seen().launches.at(0).target, "sm_80");
  EXPECT_EQ(Seen().launches.at(1).target, "sm_90a");
}

TEST_F(Fake, NewThreadsTakeTheContextOfTheStreamOrThePrimaryOne) {
  const Kernel count = Get("k/count");
  void* stream = StreamOfNewContext(0);
  const uint64_t primary = Run("k/count", {}).context_id;
  std::vector<std::jthread> threads;
  threads.reserve(16);
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&, i] {
      EXPECT_TRUE(
          count.Launch({.block = {1}, .stream = i % 2 == 0 ? stream : nullptr}, nullptr).ok());
    });
  }
  threads.clear();
  EXPECT_EQ(Seen().launches.size(), 17);
  for (const fake_cuda::Launch& launch : Seen().launches)
    EXPECT_EQ(launch.context_id == primary, launch.stream == nullptr);
}

TEST_F(Fake, APoolThreadFollowsEachStream) {
  const Kernel count = Get("k/count");
  std::thread([&, streams = std::array{NewStream(), StreamOfNewContext(1)}] {
    for (void* stream : streams)
      EXPECT_TRUE(count.Launch({.block = {1}, .stream = stream}, nullptr).ok());
  }).join();
  EXPECT_EQ(Seen().launches.at(1).target, "sm_80");
}

TEST_F(Fake, LeavingADeviceUndoesEnteringIt) {
  const Kernel count = Get("k/count");
  std::thread([&, first = NewStream(), second = StreamOfNewContext(1)] {
    const auto launch_on_device_1 = [&] {
      void* previous = nullptr;
      Must(Status(cubinet_device_enter(1, &previous)));
      Must(count.Launch({.block = {1}, .stream = NewStream()}, nullptr));
      cubinet_device_leave(previous);
    };
    launch_on_device_1();
    void* context = nullptr;
    Cuda("cuCtxGetCurrent", &context);
    EXPECT_EQ(context, nullptr);

    Must(count.Launch({.block = {1}, .stream = first}, nullptr));
    launch_on_device_1();
    EXPECT_TRUE(count.Launch({.block = {1}, .stream = second}, nullptr).ok());
  }).join();
}

TEST_F(Fake, AWarmLaunchAllocatesNothing) {
  const Kernel kernel = Get("k/follow");
  Seen().ignore_launches = true;
  const size_t before = allocations;
  const Status status = kernel.Launch(
      {.grid = {2}, .block = {1}, .cluster = {2}, .priority = -1, .programmatic = true}, nullptr);
  EXPECT_EQ(allocations, before);
  Must(status);
  EXPECT_FALSE(kernel.Launch({}, nullptr).ok());
  EXPECT_GT(allocations, before);
}

TEST_F(Fake, TensorMaps) {
  const cubinet_tensor_map map = Must(CreateTensorMap({.address = Handle(256),
                                                       .element = CUBINET_BF16,
                                                       .rank = 3,
                                                       .shape = {64, 10, 3},
                                                       .strides = {0, 256, 2560},
                                                       .box = {32, 2, 1},
                                                       .swizzle_bytes = 64}));
  EXPECT_THAT(Seen().tensor_map, ElementsAre(3, 9, 2, 64, 0, 32, 10, 256, 2, 3, 2560, 1));
  Must(Get("k/load_box").Launch({.block = {1}}, map, 0, 0, nullptr));

  struct Holder {
    int n;
    cubinet_tensor_map map;
  };
  Must(Get("hold_map").Launch({.block = {1}}, Holder{1, map}));
}

// pytest runs each FirstUse test in a process of its own.
using FirstUse = Fake;

TEST_F(FirstUse, FetchingNeverInitialisesCuda) {
  const Loader loader;
  Must(loader.AddFile(std::getenv("CUBINET_TEST_BUNDLE")));
  Must(loader.Fetch("saxpy", {90, 13000}));
  EXPECT_FALSE(Must(loader.Discover({}, cubinet_device{90, 13000})).empty());
  EXPECT_FALSE(Seen().initialised);
  Must(loader.Get("saxpy"));
  EXPECT_TRUE(Seen().initialised);
}

TEST_F(FirstUse, LoadsUnderCaptureOnceAndNeverUnloads) {
  Seen().capturing = true;
  Run("k/count", {});
  Run("k/bounded", {});
  EXPECT_EQ(Seen().loads, 1);
  EXPECT_EQ(Seen().unloads, 0);
}

}  // namespace
}  // namespace cubinet::runtime
