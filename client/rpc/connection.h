#pragma once

#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "cubinet/client.h"
#include "proto/catalog.h"

namespace cubinet {

// The server's calls, in native types. Each has a deadline, and is tried again while the server is
// unavailable. gRPC starts with the first. Thread-safe.
class Connection {
 public:
  // `settings` must outlive this.
  explicit Connection(const ClientSettings& settings) : settings_(settings) {}

  absl::StatusOr<Catalog> ListToolchains(bool identify_llvm);
  absl::StatusOr<ServerStats> GetStats();

  // Uploads the inputs that the server lacks, and returns an artifact whole and verified. `route`
  // keeps all the calls on one node of a fleet.
  absl::StatusOr<Result> Compile(const Request& request, const Digest& route);

 private:
  class Channel;

  template <typename Call>
  auto WithRetries(Call call) -> decltype(call(std::declval<Channel&>()));
  absl::StatusOr<std::shared_ptr<Channel>> Open();

  const ClientSettings& settings_;
  std::mutex mutex_;
  std::shared_ptr<Channel> channel_;
};

}  // namespace cubinet
