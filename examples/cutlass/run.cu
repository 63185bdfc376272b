// Launches one of the SM90 kernels through Cubinet's runtime, checks it, and times it. This program
// only fills in CUTLASS's parameters, and so is built with the kernel's source and macros:
//
//   nvcc -std=c++17 --expt-relaxed-constexpr -arch=sm_90a -Iinclude -DSOURCE=\"sm90_gemm.cu\" \
//        -DINPUT=fp8 -DACTIVATION=gated_silu run.cu $(pkg-config --cflags --libs cubinet-runtime)
//   ./a.out kernels.bundle gemm_fp8_gated_silu [OTHER_FILE OTHER_ID]
#define HOST_ONLY
#include SOURCE

#include <cubinet/runtime.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

namespace runtime = cubinet::runtime;
using Input = Choice::Input;

template <typename Status>
void Require(const Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  std::exit(1);
}

// Lives as long as the program.
template <typename T>
T* OnGpu(const std::vector<T>& values) {
  static std::vector<runtime::DeviceBuffer> buffers;
  const auto buffer = runtime::DeviceBuffer::CopyOf(values.data(), values.size() * sizeof(T));
  Require(buffer.status());
  return static_cast<T*>(buffers.emplace_back(*buffer).get());
}

template <typename T>
std::vector<T> Random(size_t count) {
  static std::minstd_rand random;
  std::vector<T> values(count);
  for (T& value : values) value = T((static_cast<int>(random() % 17) - 8) / 32.0F);
  return values;
}

struct Product {
  int m, n, k;
  std::vector<Input> a = Random<Input>(m * k), b = Random<Input>(n * k);
  std::vector<fp16> c = Random<fp16>(m * n);
  fp16* d = OnGpu(c);
};

template <typename Stride>
Stride RowsOf(int length) {
  Stride stride{};
  cute::get<0>(stride) = length;
  return stride;
}

template <typename Kernel>
typename Kernel::Arguments ArgumentsOf(const std::vector<Product>& products) {
  cutlass::KernelHardwareInfo gpu;
  gpu.sm_count = cutlass::KernelHardwareInfo::query_device_multiprocessor_count();
  using Mode = cutlass::gemm::GemmUniversalMode;
  if constexpr (Choice::kGrouped) {
    const auto each = [&](auto of) {
      std::vector<decltype(of(products[0]))> values;
      for (const Product& product : products) values.push_back(of(product));
      return OnGpu(values);
    };
    auto* inputs = each([](auto& p) { return RowsOf<typename Kernel::InternalStrideA>(p.k); });
    auto* outputs = each([](auto& p) { return RowsOf<typename Kernel::InternalStrideD>(p.n); });
    return {Mode::kGrouped,
            {static_cast<int>(products.size()),
             each([](auto& p) { return cute::make_shape(p.m, p.n, p.k); }), nullptr},
            {each([](auto& p) -> const Input* { return OnGpu(p.a); }), inputs,
             each([](auto& p) -> const Input* { return OnGpu(p.b); }), inputs},
            {{}, nullptr, outputs, each([](auto& p) { return p.d; }), outputs},
            gpu};
  } else {
    const Product& p = products[0];
    const auto inputs = RowsOf<typename Kernel::StrideA>(p.k);
    const auto outputs = RowsOf<typename Kernel::StrideD>(p.n);
    return {Mode::kGemm,
            {p.m, p.n, p.k, 1},
            {OnGpu(p.a), inputs, OnGpu(p.b), inputs},
            {{}, OnGpu(p.c), outputs, p.d, outputs},
            gpu};
  }
}

// Compares a sample of D, which has both of its corners, with sums in double precision. Clears D.
bool IsRight(const Product& p) {
  std::vector<fp16> d(p.m * p.n);
  cudaMemcpy(d.data(), p.d, d.size() * sizeof(fp16), cudaMemcpyDeviceToHost);
  cudaMemset(p.d, 0xff, d.size() * sizeof(fp16));
  for (size_t step = 0; step <= 5003; ++step) {
    const size_t at = step * (d.size() - 1) / 5003;
    double wanted = 0;
    for (int i = 0; i < p.k; ++i)
      wanted += double{float(p.a[at / p.n * p.k + i])} * float(p.b[at % p.n * p.k + i]);
#ifdef ACTIVATION
    wanted /= 1 + std::exp(-wanted);
    if (std::is_same_v<ACTIVATION, gated_silu>) wanted *= float(p.c[at]);
#endif
    if (std::abs(float(d[at]) - wanted) <= 2e-3 * (1 + std::abs(wanted))) continue;
    std::fprintf(stderr, "element %zu is %g, not %g\n", at, float(d[at]), wanted);
    return false;
  }
  return true;
}

int main(int argc, char** argv) {
  std::vector<Product> products = {{4096, 4096, 4096}};
  if (Choice::kGrouped) products.insert(products.end(), {{1000, 2048, 512}, {72, 264, 4096}});
  const auto arguments = ArgumentsOf<Gemm>(products);
  void* workspace = OnGpu(std::vector<char>(Gemm::get_workspace_size(arguments) + 1));
  if (!Gemm::can_implement(arguments) ||
      Gemm::initialize_workspace(arguments, workspace) != cutlass::Status::kSuccess)
    return 1;
  const Gemm::Params params = Gemm::to_underlying_arguments(arguments, workspace);
  const dim3 grid = Gemm::get_grid_shape(params);
  runtime::LaunchConfig config;
  config.grid = {grid.x, grid.y, grid.z};
  config.block = {Gemm::get_block_shape().x};
  config.cluster = {cute::size<0>(Choice::Cluster()), cute::size<1>(Choice::Cluster())};
  config.dynamic_shared_bytes = Gemm::SharedStorageSize;

  std::vector<runtime::Kernel> kernels;
  for (int i = 1; i + 1 < argc; i += 2) {
    const runtime::Loader loader;
    Require(loader.AddFile(argv[i]));
    const auto kernel = loader.Get(argv[i + 1]);
    Require(kernel.status());
    Require(kernels.emplace_back(*kernel).Launch(config, params));
    for (const Product& product : products) {
      if (!IsRight(product)) return 1;
    }
  }

  // A line for each round, with each kernel's milliseconds. They take turns at going first.
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  for (size_t round = 0; round < 100; ++round) {
    std::vector<float> times(kernels.size());
    for (size_t turn = 0; turn < kernels.size(); ++turn) {
      const size_t which = (round + turn) % kernels.size();
      cudaEventRecord(start);
      for (int i = 0; i < 20; ++i) Require(kernels[which].Launch(config, params));
      cudaEventRecord(end);
      cudaEventSynchronize(end);
      cudaEventElapsedTime(&times[which], start, end);
    }
    for (const float time : times) std::printf("%g ", time / 20);
    std::printf("\n");
  }
}
