#include "core/base/unix_socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<SocketAddress> SocketAddress::Open(const std::string& address) {
  SocketAddress result;
  absl::string_view path = address;
  if (!absl::ConsumePrefix(&path, "unix:")) {
    const size_t colon = address.rfind(':');
    uint32_t port = 0;
    if (colon == std::string::npos || colon == 0 || absl::StrContains(address, '/') ||
        !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
      return Rejected("'", address, "' is no server address: write HOST:PORT or unix:PATH");
    }
    result.for_grpc_ = address;
    return result;
  }
  result.path_ = NormalizePath(path);
  const std::string folder = ParentOf(result.path_);
  result.folder_ = Fd(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!result.folder_.valid()) {
    return absl::UnavailableError(SystemError("open the folder of " + address).message());
  }
  result.for_grpc_ = "unix:" + JoinPath(PathOfFd(result.folder_.get()), BaseName(result.path_));
  return result;
}

int SocketAddress::ListeningProcess() const {
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StripPrefix(for_grpc_, "unix:").copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return 0;
  }
  // A process in another PID namespace has no number here.
  return peer.pid == 0 ? -1 : peer.pid;
}

bool IsLocalAddress(absl::string_view address) {
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr number{};
  return absl::StartsWith(address, "unix:") || host == "[::1]" ||
         absl::EqualsIgnoreCase(host, "localhost") ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 &&
          ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
}

}  // namespace cubinet
