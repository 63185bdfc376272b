#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "core/base/fd.h"

namespace cubinet {

// Serves one page of plain text over HTTP. It waits for no single connection, so idle or slow ones
// hold up nobody.
class PageServer {
 public:
  // `address` is HOST:PORT, and `path` as "/metrics".
  static absl::StatusOr<std::unique_ptr<PageServer>> Start(const std::string& address,
                                                           std::string path,
                                                           std::function<std::string()> page);

  int port() const;

 private:
  struct Connection;

  PageServer(Fd listener, std::string path, std::function<std::string()> page);

  void Serve(const std::stop_token& stop) const;
  // False once there is nothing more to do for it.
  bool Advance(Connection& connection) const;
  std::string AnswerTo(const std::string& request) const;

  const Fd listener_;
  const std::string path_;
  const std::function<std::string()> page_;
  const std::jthread thread_;
};

}  // namespace cubinet
