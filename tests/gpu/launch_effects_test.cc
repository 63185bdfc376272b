// What launches do on a GPU of compute capability 9.0 or 10.x.

#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "tests/client/runtime/launch_fixture.h"

namespace cubinet::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Numbers on the GPU.
class Words {
 public:
  explicit Words(size_t count) : Words(std::vector<uint32_t>(count)) {}
  explicit Words(std::vector<uint32_t> values)
      : host_(std::move(values)),
        buffer_(Must(DeviceBuffer::CopyOf(host_.data(), 4 * host_.size()))) {
    Cuda("cuCtxSynchronize");
  }

  void* get() const { return buffer_.get(); }
  // After all streams have finished.
  std::vector<uint32_t> Read() {
    Cuda("cuCtxSynchronize");
    Must(buffer_.CopyTo(host_.data()));
    return host_;
  }

 private:
  std::vector<uint32_t> host_;
  DeviceBuffer buffer_;
};

void* NewEvent(bool timing = false) {
  void* event = nullptr;
  Cuda("cuEventCreate", &event, timing ? 0U : 2U);
  return event;
}

// An executable graph of what `work` launches into the stream that it is given.
template <typename Work>
void* Capture(Work work) {
  void* stream = NewStream();
  void* graph = nullptr;
  void* executable = nullptr;
  Cuda("cuStreamBeginCapture_v2", stream, 0);
  work(stream);
  Cuda("cuStreamEndCapture", stream, &graph);
  Cuda("cuGraphInstantiateWithFlags", &executable, graph, uint64_t{0});
  return executable;
}

class Gpu : public LaunchFixture {
 protected:
  std::vector<uint32_t> Run(const std::string& id, const LaunchConfig& config, size_t words) const {
    Words out(words);
    Must(Get(id).Launch(config, out.get()));
    return out.Read();
  }

  template <size_t kSize>
  void CheckStruct() const {
    const Kernel take = Get("take_" + std::to_string(kSize));
    const auto arrived = [&] {
      std::array<uint8_t, kSize> bytes{};
      Must(Status(cubinet_memory_copy(bytes.data(), Must(take.Variable("arrived")), kSize)));
      return bytes;
    };
    void* graph = Capture([&](void* stream) {
      Must(take.Launch({.block = {256}, .stream = stream}, Pattern<kSize>(2)));
    });
    Must(take.Launch({.block = {256}}, Pattern<kSize>(1)));
    EXPECT_TRUE(arrived() == Pattern<kSize>(1));
    Cuda("cuGraphLaunch", graph, nullptr);
    EXPECT_TRUE(arrived() == Pattern<kSize>(2));
  }

  // What `lead` saw of a `follow` that waits for `event` in another stream: 0 if that did not start
  // in time.
  uint32_t SeenThrough(void* event, LaunchConfig config, bool in_graph) const {
    const Kernel lead = Get("k/lead");
    const Kernel follow = Get("k/follow");
    Words state(4);
    void* other = NewStream();
    void* joined = NewEvent();
    const auto work = [&](void* stream) {
      config.block = {1};
      config.stream = stream;
      Must(lead.Launch(config, state.get(), 20000));
      if (config.programmatic_event == nullptr && config.completion_event == nullptr)
        Cuda("cuEventRecord", event, stream);
      Cuda("cuStreamWaitEvent", other, event, 0U);
      Must(follow.Launch({.block = {1}, .stream = other}, state.get()));
      Cuda("cuEventRecord", joined, other);
      Cuda("cuStreamWaitEvent", stream, joined, 0U);
    };
    in_graph ? Cuda("cuGraphLaunch", Capture(work), nullptr) : work(NewStream());
    return state.Read()[2];
  }
};

TEST_F(Gpu, SharedMemory) {
  for (const uint32_t bytes : {49152, 49153, 232448}) {
    EXPECT_THAT(Run("k/fill_shared", {.block = {256}, .dynamic_shared_bytes = bytes}, 2),
                ElementsAre(bytes, bytes));
  }
  EXPECT_THAT(Run("declares_100000", {.block = {256}}, 2), ElementsAre(100000, 100000));
}

TEST_F(Gpu, AnEmptyGridRunsNothingAndItsEventsKeepTheOrder) {
  const Kernel lead = Get("k/lead");
  const Kernel copy = Get("k/copy_next");
  for (void* LaunchConfig::* field :
       {&LaunchConfig::programmatic_event, &LaunchConfig::completion_event}) {
    Words state(4);
    Words threads(1);
    LaunchConfig empty{.grid = {0}, .block = {32}, .stream = NewStream()};
    void* other = NewStream();
    empty.*field = NewEvent();
    Must(lead.Launch({.block = {1}, .stream = empty.stream}, state.get(), 20000));
    Must(Get("k/count").Launch(empty, threads.get()));
    Cuda("cuStreamWaitEvent", other, empty.*field, 0U);
    Must(copy.Launch({.block = {1}, .stream = other}, state.get()));
    EXPECT_THAT(state.Read(), ElementsAre(1, 1, 0, 0));
    EXPECT_THAT(threads.Read(), ElementsAre(0));
  }
}

TEST_F(Gpu, LargeStructsArriveWhole) {
  CheckStruct<4097>();
  CheckStruct<32764>();
}

TEST_F(Gpu, NewThreadsAndASecondContext) {
  const Kernel count = Get("k/count");
  Words first(1);
  std::thread([&] {
    EXPECT_TRUE(count.Launch({.grid = {3}, .block = {32}}, first.get()).ok());
  }).join();
  EXPECT_THAT(first.Read(), ElementsAre(96));

  const OtherContext other;
  Words second(1);
  Must(count.Launch({.block = {5}}, second.get()));
  void* stream = NewStream();
  std::thread([&] {
    EXPECT_TRUE(count.Launch({.block = {2}, .stream = stream}, second.get()).ok());
  }).join();
  EXPECT_THAT(second.Read(), ElementsAre(7));
  EXPECT_THAT(Run("k/fill_shared", {.block = {256}, .dynamic_shared_bytes = 100000}, 2),
              ElementsAre(100000, 100000));
}

TEST_F(Gpu, Clusters) {
  EXPECT_THAT(Run("k/neighbours", {.grid = {8}, .block = {1}, .cluster = {4}}, 8),
              ElementsAre(1, 2, 3, 0, 5, 6, 7, 4));
  EXPECT_THAT(Run("k/pairs", {.grid = {4}, .block = {1}}, 4), ElementsAre(1, 0, 3, 2));
  EXPECT_THAT(Run("k/whole_pairs", {.grid = {3}}, 8), ElementsAre(1, 0, 3, 2, 5, 4, 0, 0));
  EXPECT_EQ(Run("k/neighbours", {.grid = {16}, .block = {1}, .cluster = {16}}, 16)[7], 8);
}

TEST_F(Gpu, Cooperative) {
  EXPECT_THAT(Run("k/meet", {.grid = {100}, .block = {1}, .cooperative = true}, 3),
              ElementsAre(1, 100, 100));
}

TEST_F(Gpu, ACooperativeGridStartsOnlyOnceAllOfItFits) {
  uint32_t sm_count = 0;
  const Kernel lead = Get("k/lead");
  const Kernel count = Get("k/count_early");
  Cuda("cuDeviceGetAttribute", &sm_count, 16, 0);
  const auto early_blocks = [&](bool cooperative) {
    Words state(4);
    void* other = NewStream();
    // Each block takes a whole SM, and the leader has one.
    Must(lead.Launch({.block = {1}, .dynamic_shared_bytes = 200000, .stream = NewStream()},
                     state.get(), 50000));
    usleep(5000);
    Must(count.Launch({.grid = {sm_count},
                       .block = {1},
                       .dynamic_shared_bytes = 200000,
                       .stream = other,
                       .cooperative = cooperative},
                      state.get()));
    return state.Read()[1];
  };
  EXPECT_GT(early_blocks(false), 0);
  EXPECT_EQ(early_blocks(true), 0);
}

TEST_F(Gpu, PriorityOvertakesQueuedBlocks) {
  constexpr uint32_t kBlocks = 10000;
  const Kernel queue = Get("k/queue_up");
  const Kernel copy = Get("k/copy_next");
  const auto started_before = [&](std::optional<int32_t> priority) {
    Words state(2);
    // Each block takes a whole SM.
    LaunchConfig config{
        .grid = {kBlocks}, .block = {1}, .dynamic_shared_bytes = 200000, .stream = NewStream()};
    void* other = NewStream();
    Must(queue.Launch(config, state.get()));
    usleep(5000);
    Must(copy.Launch(
        {.block = {1}, .dynamic_shared_bytes = 200000, .stream = other, .priority = priority},
        state.get()));
    return state.Read()[1];
  };
  EXPECT_GT(started_before(std::nullopt), kBlocks * 9 / 10);
  EXPECT_LT(started_before(-1), kBlocks / 2);
}

TEST_F(Gpu, AProgrammaticLaunchStartsEarlyAndStillWaits) {
  const Kernel lead = Get("k/lead");
  const Kernel follow = Get("k/follow");
  const auto run = [&](bool programmatic) {
    Words state(4);
    void* stream = NewStream();
    Must(lead.Launch({.block = {1}, .stream = stream}, state.get(), 20000));
    Must(
        follow.Launch({.block = {1}, .stream = stream, .programmatic = programmatic}, state.get()));
    return state.Read();
  };
  EXPECT_THAT(run(false), ElementsAre(1, 11, 0, 0));
  EXPECT_THAT(run(true), ElementsAre(1, 11, 11, 11));
}

TEST_F(Gpu, EventsFireWhileTheKernelRuns) {
  constexpr uint32_t kBeforeTheTrigger = 10;
  constexpr uint32_t kAfterTheTrigger = 11;
  void* event = NewEvent();
  EXPECT_EQ(SeenThrough(event, {}, false), 0);
  EXPECT_EQ(SeenThrough(event, {.completion_event = event}, false), kBeforeTheTrigger);
  // Outside a graph, the driver lets a programmatic event wait for the kernel's end.
  EXPECT_EQ(SeenThrough(event, {}, true), 0);
  EXPECT_EQ(SeenThrough(event, {.programmatic_event = event}, true), kAfterTheTrigger);
  EXPECT_EQ(SeenThrough(event, {.programmatic_event = event, .trigger_at_start = true}, true),
            kBeforeTheTrigger);
}

TEST_F(Gpu, AnEventWithTimingIsTheDriversError) {
  const Status status =
      Get("k/count").Launch({.block = {1}, .completion_event = NewEvent(true)}, Words(1).get());
  EXPECT_EQ(status.code(), CUBINET_DRIVER_ERROR);
  EXPECT_THAT(status.message(),
              testing::AllOf(HasSubstr("k/count"), HasSubstr("CU_EVENT_DISABLE_TIMING")));
}

TEST_F(Gpu, TheCarveoutDecidesHowManyBlocksShareAnSm) {
  const auto most = [&](LaunchConfig config) {
    config.grid = {5000};
    config.block = {1};
    config.dynamic_shared_bytes = 16384;
    return Run("k/crowd", config, 1024)[0];
  };
  EXPECT_EQ(most({.carveout_percent = 0}), 1);
  EXPECT_EQ(most({.carveout_percent = 100}), 13);
  // An SM has only a few settings, and takes the next larger: 100 KiB.
  EXPECT_EQ(most({.blocks_per_sm = 4}), 5);
}

TEST_F(Gpu, ATensorMapMovesItsBox) {
  std::vector<uint32_t> numbers(64 * 16);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Words tensor(numbers);
  Words box(32);
  const cubinet_tensor_map map = Must(CreateTensorMap({.address = tensor.get(),
                                                       .element = CUBINET_U32,
                                                       .rank = 2,
                                                       .shape = {64, 16},
                                                       .box = {8, 4}}));
  Must(Get("k/load_box").Launch({.block = {1}}, map, 24, 13, box.get()));
  const std::vector<uint32_t> got = box.Read();
  for (uint32_t i = 0; i < 32; ++i)
    EXPECT_EQ(got[i], i < 24 ? (13 + i / 8) * 64 + 24 + i % 8 : 0) << i;
}

// pytest runs each FirstUse test in a process of its own.
using FirstUse = Gpu;

TEST_F(FirstUse, AGraphOutlivesAllHandlesOfAKernelLoadedUnderCapture) {
  Words threads(1);
  void* graph = Capture([&](void* stream) {
    const Loader loader;
    Must(loader.AddFile(std::getenv("CUBINET_TEST_BUNDLE")));
    Must(Must(loader.Get("k/count"))
             .Launch({.grid = {2}, .block = {32}, .dynamic_shared_bytes = 100000, .stream = stream},
                     threads.get()));
  });
  EXPECT_THAT(threads.Read(), ElementsAre(0));
  for (int i = 0; i < 3; ++i) Cuda("cuGraphLaunch", graph, nullptr);
  EXPECT_THAT(threads.Read(), ElementsAre(192));
}

TEST_F(FirstUse, AChildCanLaunchWhatItsParentOnlyFetched) {
  const Loader loader;
  Must(loader.AddFile(std::getenv("CUBINET_TEST_BUNDLE")));
  Must(loader.Fetch("k/count", {90, 13000}));
  EXPECT_EXIT(_exit(Run("k/count", {.block = {42}}, 1)[0]), testing::ExitedWithCode(42), "");
}

TEST_F(FirstUse, AChildWhoseParentUsedCudaThroughAnotherLibraryIsTold) {
  Cuda("cuInit", 0U);
  const auto allocate = [] {
    alarm(10);
    void* address = nullptr;
    const cubinet_status status = cubinet_memory_allocate(1, &address);
    std::fputs(cubinet_last_error(), stderr);
    _exit(status);
  };
  EXPECT_EXIT(allocate(), testing::ExitedWithCode(CUBINET_INCOMPATIBLE), "child of fork");
}

}  // namespace
}  // namespace cubinet::runtime
