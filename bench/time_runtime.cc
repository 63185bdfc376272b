// Times the runtime on a GPU, and prints JSON.
//   time_runtime launch BUNDLE      its saxpy through Kernel::Launch and through cuLaunchKernel
//   time_runtime open BUNDLE ID     from opening it to the result of a kernel that stores one
//   number time_runtime bare CUBIN         the same with the driver alone

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>

#include "cubinet/runtime.h"

namespace cubinet::runtime {
namespace {

void Require(bool condition) {
  if (!condition) throw std::runtime_error(std::string("a call failed: ") + cubinet_last_error());
}

template <typename... Arguments>
auto DriverCall(const char* name) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

auto DriverLaunch() {
  using U = unsigned;
  return DriverCall<void*, U, U, U, U, U, U, U, void*, void**, void**>("cuLaunchKernel");
}

template <typename Work>
double SecondsOf(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

Kernel Open(const std::string& bundle, const std::string& id) {
  const Loader loader;
  Require(loader.AddFile(bundle).ok());
  StatusOr<Kernel> kernel = loader.Get(id);
  Require(kernel.ok());
  return *std::move(kernel);
}

void TimeLaunches(const std::string& bundle) {
  // Few enough that the driver's queue never fills, which would time the GPU.
  constexpr int kLaunches = 200;
  constexpr int kRounds = 501;
  const Kernel kernel = Open(bundle, "saxpy");
  void* function = kernel.Describe()->function;
  const auto launch = DriverLaunch();
  const auto synchronize = DriverCall<>("cuCtxSynchronize");
  void* stream = nullptr;
  Require(DriverCall<void**, unsigned>("cuStreamCreate")(&stream, 1) == 0);
  float a = 1;
  int n = 1;
  float sum = 0;
  const auto ones = DeviceBuffer::CopyOf(&a, sizeof a);
  const auto sums = DeviceBuffer::CopyOf(&sum, sizeof sum);
  void* x = ones->get();
  void* y = sums->get();

  const auto each = [&](auto launched) {
    Require(synchronize() == 0);
    return SecondsOf([&] {
             for (int i = 0; i < kLaunches; ++i) Require(launched());
           }) /
           kLaunches;
  };
  const auto ours = [&] {
    return kernel.Launch({.block = {32}, .stream = stream}, n, a, x, y).ok();
  };
  const auto theirs = [&] {
    std::array<void*, 4> values = {&n, &a, static_cast<void*>(&x), static_cast<void*>(&y)};
    return launch(function, 1, 1, 1, 32, 1, 1, 0, stream, values.data(), nullptr) == 0;
  };
  for (int round = 0; round < kRounds; ++round) {
    std::cout << (round == 0 ? "[[" : ", [") << each(ours) << ", " << each(theirs) << "]";
  }
  std::cout << "]\n";
  Require(synchronize() == 0 && sums->CopyTo(&sum).ok() && sum == 2 * kLaunches * kRounds);
}

template <typename Start>
void TimeFirstResult(Start start) {
  uint32_t value = 0;
  // This brings the context up.
  const auto buffer = DeviceBuffer::CopyOf(&value, sizeof value);
  Require(buffer.ok() && buffer->CopyTo(&value).ok());
  const int64_t before = ResidentBytes();
  const double seconds = SecondsOf([&] {
    start(buffer->get());
    Require(buffer->CopyTo(&value).ok());
  });
  std::cout << R"({"seconds": )" << seconds << R"(, "bytes": )" << ResidentBytes() - before
            << R"(, "value": )" << value << "}\n";
}

void LaunchBare(const std::string& cubin, void* out) {
  void* module = nullptr;
  void* function = nullptr;
  Require(DriverCall<void**, const char*>("cuModuleLoad")(&module, cubin.c_str()) == 0 &&
          DriverCall<void**, void*, const char*>("cuModuleGetFunction")(&function, module, "k") ==
              0);
  void* value = static_cast<void*>(&out);
  Require(DriverLaunch()(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &value, nullptr) == 0);
}

}  // namespace
}  // namespace cubinet::runtime

int main(int argc, char** argv) {
  namespace runtime = cubinet::runtime;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "launch") {
    runtime::TimeLaunches(words.at(1));
  } else if (words[0] == "open") {
    runtime::TimeFirstResult([&](void* out) {
      runtime::Require(runtime::Open(words.at(1), words.at(2)).Launch({.block = {1}}, out).ok());
    });
  } else {
    runtime::TimeFirstResult([&](void* out) { runtime::LaunchBare(words.at(1), out); });
  }
}
