#include <rapidcheck.h>

#include "core/base/files.h"
#include "core/formats/describe.h"
#include "core/formats/kernel_name.h"
#include "core/formats/ptx.h"
#include "cubinet/compiler.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;

Artifact CompileSaxpy(Format emit, const char* targets, const char* toolchain = "") {
  static Compiler compiler;
  return Unwrap(
      compiler
          .Compile({.sources = {File::FromContent("k.cu", Unwrap(ReadFile(CasePath("saxpy.cu"))))},
                    .targets = Unwrap(TargetList::Parse(targets)),
                    .emit = emit,
                    .options = {.compress = emit == Format::kFatbin},
                    .toolchain = toolchain})
          .artifact);
}

std::vector<Artifact> Samples() {
  return {CompileSaxpy(Format::kCubin, "100f"), CompileSaxpy(Format::kCubin, "90a", "cuda-12.9"),
          CompileSaxpy(Format::kFatbin, "80,90a+PTX"),
          CompileSaxpy(Format::kFatbin, "80,100f+PTX", "cuda-12.9"),
          CompileSaxpy(Format::kPtx, "90a")};
}

TEST(DescribeCode, AgreesWithTheCompiler) {
  for (Artifact& artifact : Samples()) {
    Artifact read = Unwrap(DescribeCode(artifact.content));
    // A cubin has no PTX, and only the places of its parameters.
    for (Artifact* each : {&read, &artifact}) {
      for (KernelInfo& kernel : each->kernels) {
        if (kernel.assembled) kernel.ptx_instructions.clear();
        for (Parameter& parameter : kernel.params) parameter = {parameter.offset, parameter.size};
      }
    }
    EXPECT_EQ(read.format, artifact.format);
    EXPECT_EQ(read.targets.Names(), artifact.targets.Names());
    EXPECT_EQ(read.kernels, artifact.kernels);
  }
}

TEST(DescribeCode, GivesAnAnswerOrAnErrorForDamagedFiles) {
  for (const Artifact& artifact : Samples()) {
    EXPECT_TRUE(rc::check([&] {
      std::string bytes = artifact.content;
      const auto place = rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size()));
      for (int i = *rc::gen::inRange(1, 30); i > 0; --i)
        bytes[*place] = *rc::gen::arbitrary<char>();
      const absl::Status status = DescribeCode(bytes).status();
      RC_ASSERT(status.ok() || absl::IsInvalidArgument(status));
      if (artifact.format != Format::kPtx)
        RC_ASSERT(!DescribeCode(artifact.content.substr(0, *place)).ok());
    }));
  }
}

TEST(ReadPtx, LaysOutParameters) {
  using enum Parameter::Kind;
  const PtxInfo info = Unwrap(ReadPtx(R"(
    .version 8.7 // .entry commented()
    .target sm_90a, debug
    .extern .entry elsewhere(.param .u32 a);
    .visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b,
                      .param .align 64 .b8 c[128], .param .f32 d)
    .maxntid 32, 4 .reqnctapercluster 2 { ret; })"));
  EXPECT_EQ(info.version, 87);
  ASSERT_EQ(info.kernels.size(), 1);
  EXPECT_THAT(info.kernels[0].params,
              ElementsAre(Parameter{0, 1, 1, kInteger}, Parameter{8, 8, 8, kPointer},
                          Parameter{64, 128, 64}, Parameter{192, 4, 4, kFloat}));
  EXPECT_EQ(info.kernels[0].max_threads, 128);
  EXPECT_THAT(*info.kernels[0].required_cluster, ElementsAre(2, 1, 1));
}

TEST(DescribeCode, SaysWhetherAGridCountsClusters) {
  const char* text = R"(
    __global__ void __cluster_dims__(2) blocks() {}
    __global__ void __block_size__((64, 1, 1), (2, 1, 1)) clusters() {})";
  Compiler compiler;
  for (const Format emit : {Format::kPtx, Format::kCubin}) {
    const Result result = compiler.Compile({.sources = {File::FromContent("k.cu", text)},
                                            .targets = Unwrap(TargetList::Parse("90")),
                                            .emit = emit});
    const Artifact read = Unwrap(DescribeCode(Unwrap(result.artifact).content));
    ASSERT_EQ(read.kernels.size(), 2);
    for (const KernelInfo& kernel : read.kernels) {
      EXPECT_EQ(kernel.grid_counts_clusters, kernel.name == "clusters") << kernel.name;
    }
  }
}

TEST(KernelName, IsBounded) {
  EXPECT_EQ(KernelNameOf("_Z5scaleIfLi8EEvPT_"), "scale<float, 8>");
  // Each type is a pair of the one before.
  std::string symbol = "_Z1kI1pIiiE";
  for (const char previous : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    symbol += std::string("S0_IS") + previous + "_S" + previous + "_E";
  }
  symbol += "Evv";
  EXPECT_EQ(KernelNameOf(symbol), symbol);
}

}  // namespace
}  // namespace cubinet
