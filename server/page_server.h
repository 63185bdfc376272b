#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "core/base/fd.h"

namespace cubinet {

// Serves pages of plain text over HTTP. It waits for no single connection, so idle or slow ones
// hold up nobody.
class PageServer {
 public:
  // By path, as "/metrics". An error is served with status 503.
  using Pages = std::map<std::string, std::function<absl::StatusOr<std::string>()>>;

  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<PageServer>> Start(const std::string& address, Pages pages);

  int port() const;

 private:
  struct Connection;

  PageServer(Fd listener, Pages pages);

  void Serve(const std::stop_token& stop) const;
  // False once there is nothing more to do for it.
  bool Advance(Connection& connection) const;
  std::string AnswerTo(const std::string& request) const;

  const Fd listener_;
  const Pages pages_;
  const std::jthread thread_;
};

}  // namespace cubinet
