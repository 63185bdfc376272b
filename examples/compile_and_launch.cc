// Compiles saxpy.cu, loads it and launches it:  build/bin/compile_and_launch examples/saxpy.cu
#include <cubinet/client.h>
#include <cubinet/runtime.h>

#include <iostream>

namespace runtime = cubinet::runtime;

template <typename Status>
int Fail(const Status& status) {
  std::cerr << status.message() << "\n";
  return 1;
}

int main(int argc, char** argv) {
  const auto bundle = cubinet::ToBundle(cubinet::Client().Compile(
      {.sources = {argc > 1 ? argv[1] : "saxpy.cu"}, .targets = "8.0;9.0;10.0;12.0"}));
  if (!bundle.ok()) return Fail(bundle.status());
  const runtime::Loader loader;
  if (const auto added = loader.AddBytes(*bundle); !added.ok()) return Fail(added);
  const auto saxpy = loader.Get("saxpy");
  if (!saxpy.ok()) return Fail(saxpy.status());

  std::array<float, 4> host = {1, 2, 3, 4};
  const auto x = runtime::DeviceBuffer::CopyOf(host.data(), sizeof host);
  if (!x.ok()) return Fail(x.status());
  auto status = saxpy->Launch({.block = {4}}, 4, 10.0F, x->get(), x->get());
  if (status.ok()) status = x->CopyTo(host.data());
  if (!status.ok()) return Fail(status);
  for (const float value : host) std::cout << value << "\n";  // 11 22 33 44
}
