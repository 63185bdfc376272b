// fetch_kernels FILE lookup|compile ID...: asks a loader with a fetcher for each kernel's code for
// capability 9.0, and prints "ok" or the error, then a NUL byte. FILE is a bundle
// or a manifest. The server may be silent for a second.

#include <iostream>

#include "cubinet/fetcher.h"
#include "cubinet/runtime.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool is_manifest = arguments.at(0).ends_with(".toml");
  cubinet::FetcherSettings settings{.manifest = is_manifest ? arguments[0] : "",
                                    .allow_compile = arguments.at(1) == "compile"};
  settings.client.idle_timeout = std::chrono::seconds(1);
  const cubinet::runtime::Loader loader({.fetcher = cubinet::CreateFetcher(settings).value()});
  if (!is_manifest && !loader.AddFile(arguments[0]).ok()) return 2;
  for (size_t i = 2; i < arguments.size(); ++i) {
    const cubinet::runtime::Status status = loader.Fetch(arguments[i], {90, 13000});
    std::cout << (status.ok() ? "ok" : status.message()) << '\0';
  }
}
