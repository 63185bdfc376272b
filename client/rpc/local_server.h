#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/unix_socket.h"
#include "cubinet/digest.h"

namespace cubinet {

// The per-user cubinetd of one cache folder. Its data and socket are in CACHE_DIR/server/HOST_NAME,
// which only the user can enter; hosts that share a home each run their own.
class LocalServer {
 public:
  explicit LocalServer(const std::string& cache_dir);

  // Changes with the server's programs, its configuration and where its toolchains are.
  Digest Identity() const;

  // A file that is written anew for each server that starts.
  std::string IdentityPath() const;
  // Where clients add the toolchains that it adopts.
  std::string AdoptedDirectory() const;

  // Joins the running server, or starts one. One with another identity, as after an upgrade, first
  // ends its running calls, for which this waits up to `timeout`. So two installations take turns.
  // Safe beside other processes that do the same.
  absl::StatusOr<SocketAddress> Connect(std::chrono::seconds timeout) const;

  // Whether there was one to stop.
  absl::StatusOr<bool> Stop() const;

 private:
  std::string Address() const;
  // Opened anew each time: an address holds its folder open, and that may be deleted and made
  // again.
  std::optional<SocketAddress> Listener() const;
  // The listener, if it has that identity.
  std::optional<SocketAddress> ListenerWith(const std::string& identity) const;
  // These two are for the holder of the start lock.
  absl::StatusOr<SocketAddress> TakeOver(const std::string& identity,
                                         std::chrono::seconds timeout) const;
  absl::Status Start() const;
  // A server that has stopped listening holds its data until its calls have ended.
  bool IsDataInUse() const;

  const std::string directory_;
};

}  // namespace cubinet
