// Needs a GPU; test_gpu.py runs it. CUBINET_TEST_PRECOMPILED may name a folder with CASE.fatbin for
// each LLVM IR and MLIR case, for a machine that has no LLVM worker.

#include <cmath>
#include <numeric>

#include "base/files.h"
#include "base/paths.h"
#include "cubinet/client.h"
#include "cubinet/runtime.h"
#include "formats/describe.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

constexpr uint32_t kCount = 256;
constexpr const char* kTargets = "8.0;9.0;10.0;12.0+PTX";

Artifact Compile(Task task) {
  const char* precompiled = std::getenv("CUBINET_TEST_PRECOMPILED");
  const std::string stored =
      JoinPath(precompiled != nullptr ? precompiled : "/none", StemOf(task.sources[0]) + ".fatbin");
  if (IsFile(stored)) return Unwrap(DescribeCode(Unwrap(ReadFile(stored))));
  if (task.targets.empty()) task.targets = kTargets;
  return Unwrap(Client().Compile(task).artifact);
}

// kCount values from -2 to 2, on the GPU.
class Numbers {
 public:
  static float Initial(uint32_t i) { return static_cast<float>(i) / 64 - 2; }

  Numbers() : host_(kCount), buffer_(Upload(host_)) {}

  void* get() const { return buffer_.get(); }

  template <typename Function>
  void Expect(Function expected) {
    ASSERT_TRUE(buffer_.CopyTo(host_.data()).ok());
    for (uint32_t i = 0; i < kCount; ++i) ASSERT_NEAR(host_[i], expected(Initial(i)), 1e-5) << i;
  }

 private:
  static DeviceBuffer Upload(std::vector<float>& host) {
    for (uint32_t i = 0; i < kCount; ++i) host[i] = Initial(i);
    return Unwrap(DeviceBuffer::CopyOf(host.data(), kCount * sizeof(float)));
  }

  std::vector<float> host_;
  DeviceBuffer buffer_;
};

const LaunchConfig kOneBlock{.block = {kCount, 1, 1}};

void CheckSaxpy(const Artifact& artifact) {
  const Numbers x;
  Numbers y;
  EXPECT_EQ(
      Unwrap(Kernel::Load(artifact, "saxpy")).Launch(kOneBlock, kCount, 3.0F, x.get(), y.get()),
      absl::OkStatus());
  y.Expect([](float v) { return 4 * v; });
}

TEST(Gpu, CudaInAFatbin) { CheckSaxpy(Compile({.sources = {CasePath("saxpy.cu")}})); }

TEST(Gpu, CompressedFatbin) {
  CheckSaxpy(Compile({.sources = {CasePath("saxpy.cu")}, .options = {.compress = true}}));
}

TEST(Gpu, FatbinWithPtxAlone) {
  CheckSaxpy(Compile({.sources = {CasePath("saxpy.cu")}, .targets = "compute_80"}));
}

TEST(Gpu, Ptx) {
  const ScratchFolder folder;
  const Artifact ptx =
      Compile({.sources = {CasePath("saxpy.cu")}, .targets = "80", .emit = Format::kPtx});
  CheckSaxpy(Compile({.sources = {folder.Write("from_ptx.ptx", ptx.content)}}));
}

TEST(Gpu, LlvmIrWithLibdevice) {
  Numbers x;
  const Kernel kernel =
      Unwrap(Kernel::Load(Compile({.sources = {CasePath("no_triple.ll")}}), "squash"));
  EXPECT_EQ(kernel.Launch(kOneBlock, x.get()), absl::OkStatus());
  x.Expect([](float v) { return std::tanh(v); });
}

TEST(Gpu, Mlir) {
  const Numbers x;
  Numbers y;
  const Kernel kernel =
      Unwrap(Kernel::Load(Compile({.sources = {CasePath("softplus.mlir")}}), "softplus"));
  // A memref is two pointers, an offset, and a size and a stride for each dimension.
  const int64_t zero = 0;
  const int64_t one = 1;
  const int64_t size = kCount;
  EXPECT_EQ(kernel.Launch(kOneBlock, x.get(), x.get(), zero, size, one, y.get(), y.get(), zero,
                          size, one, size),
            absl::OkStatus());
  y.Expect([](float v) { return std::log1p(std::exp(v)); });
}

TEST(Gpu, TemplateWithCubAndItsGlobalsDropped) {
  const std::string name = "rms_norm<float, 128, 256>";
  const Artifact artifact = Compile({.sources = {CasePath("rms_norm.cu")}, .names = {name}});
  const Numbers x;
  Numbers y;
  EXPECT_EQ(Unwrap(Kernel::Load(artifact, name))
                .Launch({.block = {128, 1, 1}}, x.get(), x.get(), y.get()),
            absl::OkStatus());
  float squares = 0;
  for (uint32_t i = 0; i < kCount; ++i) squares += Numbers::Initial(i) * Numbers::Initial(i);
  y.Expect([&](float v) { return v * v / std::sqrt(squares / kCount + 1e-6F); });
}

TEST(Gpu, LinkedCode) {
  const ScratchFolder folder;
  Task link{.link = true};
  for (const char* source : {"__device__ float f(float); __global__ void k(float* p) { "
                             "p[threadIdx.x] = f(p[threadIdx.x]); }",
                             "__device__ float f(float v) { return v + 5; }"}) {
    const Artifact part = Compile(
        {.sources = {folder.Write("part.cu", source)}, .targets = "80", .emit = Format::kLtoIr});
    link.sources.push_back(folder.Write(part.digest.Hex() + ".ltoir", part.content));
  }
  link.targets = "80,90,100,120";
  Numbers x;
  EXPECT_EQ(Unwrap(Kernel::Load(Compile(link), "k")).Launch(kOneBlock, x.get()), absl::OkStatus());
  x.Expect([](float v) { return v + 5; });
}

TEST(Gpu, MistakesAreErrors) {
  const Artifact artifact = Compile({.sources = {CasePath("saxpy.cu")}});
  EXPECT_THAT(ErrorOf(Kernel::Load(artifact, "daxpy")), testing::HasSubstr("only saxpy"));
  const Kernel kernel = Unwrap(Kernel::Load(artifact, "saxpy"));
  EXPECT_FALSE(kernel.Launch(kOneBlock, 1).ok());
  EXPECT_FALSE(kernel.Launch(kOneBlock, 1, 3.0, nullptr, nullptr).ok());
}

}  // namespace
}  // namespace cubinet
