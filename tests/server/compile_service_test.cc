#include "server/compile_service.h"
#include "absl/strings/str_cat.h"

#include <gtest/gtest.h>

#include <thread>

#include "core/base/environment.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

Request StoreKernel(int value) {
  return {.sources = {File::FromContent(
              "k.cu", absl::StrCat("__global__ void k(int* out) { *out = ", value, "; }"))},
          .targets = Unwrap(TargetList::Parse("sm_80,sm_90"))};
}

// All of the server but gRPC, from many threads: this is what TSan watches.
absl::Status TakeAnyIndex(const std::string& /*index*/, size_t /*pinned_bytes*/) {
  return absl::OkStatus();
}

TEST(CompileService, CompilesEachKeyOnceBesideScrubsAndPins) {
  constexpr int kKeys = 4;
  const ScratchFolder folder;
  const auto cache = Unwrap(Cache::Open({.data_dir = folder.Path("data")}));
  CompileService service({.toolchain_dirs = DefaultToolchainDirectories()}, 64, *cache);
  std::vector<Digest> digests(4 * kKeys);
  {
    std::vector<std::jthread> callers(digests.size());
    for (size_t i = 0; i < callers.size(); ++i) {
      callers[i] = std::jthread([&, i] {
        const Request request = StoreKernel(static_cast<int>(i % kKeys));
        digests[i] = Unwrap(Unwrap(service.Compile(request, {}, false)).artifact).digest;
        EXPECT_TRUE(Unwrap(service.Explain(request)).cached);
        const Release release{Unwrap(ReleaseName::Parse(absl::StrCat("r", i))), digests[i]};
        EXPECT_TRUE(cache->pins().Add(release, {}, TakeAnyIndex).ok());
        cache->Scrub([] { return true; });
        EXPECT_TRUE(cache->pins().GetContent(digests[i]));
        EXPECT_TRUE(cache->pins().Remove(release.name).ok());
        EXPECT_TRUE(service.Stats().problems.empty());
      });
    }
  }
  for (size_t i = 0; i < digests.size(); ++i) EXPECT_EQ(digests[i], digests[i % kKeys]);
  EXPECT_EQ(service.Stats().counters["compiles"], 2 * kKeys);
  EXPECT_EQ(cache->Counters()["damaged_entries"], 0);
}

TEST(Pins, AScrubFreesWhatACrashLeft) {
  const ScratchFolder folder;
  const auto cache = Unwrap(Cache::Open({.data_dir = folder.Path("data")}));
  const Digest kept = Digest::Of("kept");
  const Digest left = Digest::Of("left");
  cache->PutContent(kept, "kept");
  ASSERT_TRUE(cache->pins().Add({Unwrap(ReleaseName::Parse("r")), kept}, {}, TakeAnyIndex).ok());
  MemoryBudget reading(1);
  VerifiedObjects objects(FolderObjects(folder.Path("data")), {""}, reading);
  ASSERT_TRUE(objects.PutContent("pins/v1/content", left, "left").ok());
  ASSERT_TRUE(cache->pins().GetContent(left));
  cache->Scrub([] { return true; });
  EXPECT_FALSE(cache->pins().GetContent(left));
  EXPECT_TRUE(cache->pins().GetContent(kept));
}

}  // namespace
}  // namespace cubinet
