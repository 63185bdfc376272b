#include "server/stage_cache.h"

#include "compiler/engine.h"
#include "core/base/environment.h"
#include "core/request/normalize.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::HasSubstr;

// The real compilers behind a real store.
class StageCaching : public testing::Test {
 protected:
  StageCaching()
      : cache_(Unwrap(Cache::Open({.data_dir = folder_.Path("data")}))),
        engine_({.toolchain_dirs = DefaultToolchainDirectories()}),
        stages_(engine_.runner(), *cache_),
        context_(Unwrap(engine_.ContextFor(
            Unwrap(Normalize({.sources = {File::FromContent("k.cu", "")},
                              .targets = Unwrap(TargetList::Parse("sm_80"))}))))) {}

  // `headers` are sorted by path.
  static Job NvrtcJob(std::vector<File> headers) {
    return {.stage = Stage::kNvrtc,
            .arguments = {"--gpu-architecture=compute_80"},
            .inputs = {File::FromContent("k.cu", R"(
                #include "read.h"
                #if __has_include("optional.h")
                #include "optional.h"
                #endif
                __global__ void k(int* out) { *out = VALUE; })")},
            .headers = std::move(headers)};
  }

  JobResult Run(const Job& job) { return Unwrap(stages_.Run(job, context_)); }

  const ScratchFolder folder_;
  const std::unique_ptr<Cache> cache_;
  Engine engine_;
  StageCache stages_;
  JobContext context_;
  const File read_ = File::FromContent("read.h", "#define VALUE 1111\n");
};

TEST_F(StageCaching, GivesTheSameResultWithoutRunningAgain) {
  const JobResult first = Run(NvrtcJob({read_}));
  const JobResult second = Run(NvrtcJob({read_}));
  EXPECT_TRUE(first.ran);
  EXPECT_FALSE(second.ran);
  EXPECT_EQ(second.output, first.output);
  EXPECT_EQ(second.headers_absent, first.headers_absent);
  EXPECT_EQ(stages_.hits(), 1);
}

TEST_F(StageCaching, GoesByTheHeadersThatWereLookedFor) {
  Run(NvrtcJob({read_}));
  EXPECT_FALSE(Run(NvrtcJob({read_, File::FromContent("unread.h", "#error")})).ran);
  EXPECT_FALSE(Run(NvrtcJob({File::FromContent("read.h", "#define VALUE 1111 // why\n")})).ran);
  EXPECT_THAT(Run(NvrtcJob({File::FromContent("read.h", "#define VALUE 2222\n")})).output,
              HasSubstr("2222"));
  const File appeared = File::FromContent("optional.h", "#undef VALUE\n#define VALUE 3333\n");
  EXPECT_THAT(Run(NvrtcJob({appeared, read_})).output, HasSubstr("3333"));
  EXPECT_FALSE(Run(NvrtcJob({read_})).ran);
}

TEST_F(StageCaching, KeepsNoRefusal) {
  for (int i = 0; i < 2; ++i) {
    const JobResult result = Run(NvrtcJob({}));
    EXPECT_FALSE(result.accepted);
    EXPECT_TRUE(result.ran);
  }
}

TEST_F(StageCaching, ALookUpRunsNothingAndARebuildStoresNothing) {
  context_.cache_use = CacheUse::kNever;
  EXPECT_TRUE(Run(NvrtcJob({read_})).ran);
  context_.cache_use = CacheUse::kOnly;
  EXPECT_TRUE(absl::IsNotFound(stages_.Run(NvrtcJob({read_}), context_).status()));
}

TEST_F(StageCaching, KeepsNamedOutputs) {
  context_.toolchain = Unwrap(context_.with_host_compiler);
  const Job preprocess{
      .stage = Stage::kPreprocess,
      .arguments = {"-D__CUDA_ARCH__=800", "-D__CUDACC__"},
      .inputs = {File::FromContent("k.cu", "extern \"C\" __global__ void k(int*) {}")}};
  const Job cicc{.stage = Stage::kCicc,
                 .arguments = {"--c++17", "-m64", "-arch", "compute_80"},
                 .inputs = {File::FromContent("k.ii", Run(preprocess).output)},
                 .named_outputs = {kStubsOutput}};
  JobResult first = Run(cicc);
  ASSERT_TRUE(first.accepted) << first.log;
  EXPECT_THAT(first.named_outputs[kStubsOutput], HasSubstr("__device_stub__Z1kPi"));
  const JobResult second = Run(cicc);
  EXPECT_FALSE(second.ran);
  EXPECT_EQ(second.named_outputs, first.named_outputs);
}

}  // namespace
}  // namespace cubinet
