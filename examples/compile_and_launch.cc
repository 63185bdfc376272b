// Compiles saxpy.cu, loads it and launches it:  build/bin/compile_and_launch examples/saxpy.cu
#include <cubinet/client.h>
#include <cubinet/runtime.h>

#include <iostream>

int Fail(const absl::Status& status) {
  std::cerr << status.message() << "\n";
  return 1;
}

int main(int argc, char** argv) {
  const cubinet::Result result = cubinet::Client().Compile(
      {.sources = {argc > 1 ? argv[1] : "saxpy.cu"}, .targets = "8.0;9.0;10.0;12.0+PTX"});
  if (!result.artifact.ok()) return Fail(result.artifact.status());
  const auto saxpy = cubinet::Kernel::Load(*result.artifact, "saxpy");
  if (!saxpy.ok()) return Fail(saxpy.status());

  std::array<float, 4> host = {1, 2, 3, 4};
  const auto x = cubinet::DeviceBuffer::CopyOf(host.data(), sizeof host);
  const auto y = cubinet::DeviceBuffer::CopyOf(host.data(), sizeof host);
  if (!x.ok() || !y.ok()) return Fail(x.ok() ? y.status() : x.status());
  absl::Status status = saxpy->Launch({.block = {4, 1, 1}}, 4, 10.0F, x->get(), y->get());
  if (status.ok()) status = y->CopyTo(host.data());
  if (!status.ok()) return Fail(status);
  for (const float value : host) std::cout << value << "\n";  // 11 22 33 44
}
