#pragma once

// For tests that launch the kernels of tests/cases/launches.toml, on a GPU or on the fake driver.
// pytest builds that bundle, and names it in CUBINET_TEST_BUNDLE.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <stdexcept>

#include "cubinet/runtime.h"

namespace cubinet::runtime {

inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Must(StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}

// Calls the driver as an application would. Each argument must have its parameter's width.
template <typename... Arguments>
int TryCuda(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  return function == nullptr ? -1 : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <typename... Arguments>
void Cuda(const char* name, Arguments... arguments) {
  const int result = TryCuda(name, arguments...);
  if (result != 0) throw std::runtime_error(name + (" gave " + std::to_string(result)));
}

// One that does not wait for the default stream.
inline void* NewStream() {
  void* stream = nullptr;
  Cuda("cuStreamCreate", &stream, 1U);
  return stream;
}

// A new context that is current while this lives.
class OtherContext {
 public:
  explicit OtherContext(int device = 0) {
    void* context = nullptr;
    Cuda("cuCtxGetCurrent", &previous_);
    Cuda("cuCtxCreate_v2", &context, 0U, device);
  }
  ~OtherContext() { TryCuda("cuCtxSetCurrent", previous_); }
  OtherContext(const OtherContext&) = delete;
  OtherContext& operator=(const OtherContext&) = delete;

 private:
  void* previous_ = nullptr;
};

template <size_t kSize>
std::array<uint8_t, kSize> Pattern(uint8_t start) {
  std::array<uint8_t, kSize> bytes{};
  for (size_t i = 0; i < kSize; ++i) bytes[i] = start + i % 251;
  return bytes;
}

class LaunchFixture : public testing::Test {
 protected:
  LaunchFixture() { Must(loader_.AddFile(std::getenv("CUBINET_TEST_BUNDLE"))); }

  Kernel Get(const std::string& id) const { return Must(loader_.Get(id)); }

  static void Keep(void* list, const char* message) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(message);
  }

  std::vector<std::string> warnings;

 private:
  Loader loader_{{.warn = Keep, .warn_user = &warnings}};
};

}  // namespace cubinet::runtime
