#pragma once

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/client.h"
#include "cubinet/runtime.h"

#pragma GCC visibility push(default)
namespace cubinet {

struct FetcherSettings {
  // A normal priority is raised to urgent.
  ClientSettings client = ClientSettings::FromEnvironment();
  // The path of a manifest, whose kernels are then found by id. Without one, only code that a
  // bundle lists can be fetched.
  std::string manifest;
  // Whether the server may compile a manifest's kernel that it does not have.
  bool allow_compile = false;
  // How long no process that shares the cache asks a server that timed out or could not be reached.
  std::chrono::seconds pause{30};
  // The URL of a folder from `cubinet mirror`, or several with commas between them, which are asked
  // in turn for releases and their code. The server is then asked for those only if `client` names
  // one. Empty is CUBINET_MIRROR.
  std::string mirror;
};

// For any number of runtime loaders: gets code from the client cache, a mirror or the server, and
// leaves it in that cache. Its copies share one connection, and processes that share the cache
// share each download.
absl::StatusOr<runtime::Fetcher> CreateFetcher(FetcherSettings settings);

}  // namespace cubinet
#pragma GCC visibility pop
