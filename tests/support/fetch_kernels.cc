// fetch_kernels WHAT lookup|compile|release ID...: asks a loader with a fetcher for each kernel's
// code for capability 9.0, and prints "ok" or the error, then a NUL byte. WHAT is a bundle, a
// manifest or a release. TRUSTED may hold public keys. With IMPATIENT set, the server may be
// silent for a second only. With ONLY_SERVER set, the client's settings name that server and
// nothing else.

#include <iostream>

#include "cubinet/fetcher.h"
#include "cubinet/runtime.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& what = arguments.at(0);
  const bool is_manifest = what.ends_with(".toml");
  cubinet::FetcherSettings settings{.manifest = is_manifest ? what : "",
                                    .allow_compile = arguments.at(1) == "compile"};
  if (const char* server = std::getenv("ONLY_SERVER")) settings.client = {.server = server};
  if (std::getenv("IMPATIENT") != nullptr) settings.client.idle_timeout = std::chrono::seconds(1);
  const cubinet::runtime::Loader loader({.fetcher = cubinet::CreateFetcher(settings).value()});
  cubinet::runtime::Status status;
  if (const char* keys = std::getenv("TRUSTED")) status = loader.Trust(keys);
  if (status.ok() && !is_manifest)
    status = arguments[1] == "release" ? loader.AddRelease(what) : loader.AddFile(what);
  if (!status.ok()) {
    std::cout << status.message();
    return 2;
  }
  for (size_t i = 2; i < arguments.size(); ++i) {
    status = loader.Fetch(arguments[i], {90, 13000});
    std::cout << (status.ok() ? "ok" : status.message()) << '\0';
  }
}
