#include "server/peer_user.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"

namespace cubinet {
namespace {

struct Endpoint {
  uint8_t family = AF_INET;
  std::array<uint32_t, 4> address{};
  uint32_t port = 0;
};

std::optional<Endpoint> ParseEndpoint(const std::string& name) {
  const std::string text =
      absl::StrReplaceAll(name, {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  const size_t host_at = text.find(':') + 1;
  const size_t colon = text.rfind(':');
  Endpoint endpoint{.family = static_cast<uint8_t>(text.starts_with("ipv6:") ? AF_INET6 : AF_INET)};
  const std::string host = text.substr(host_at, colon - host_at);
  if (inet_pton(endpoint.family, host.c_str(), endpoint.address.data()) != 1 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &endpoint.port)) {
    return std::nullopt;
  }
  return endpoint;
}

// Asks the kernel for the socket with these two ends, as `ss` does.
std::optional<uid_t> AskKernel(const Endpoint& peer, const Endpoint& server) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question,
              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
              .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = peer.family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U}};
  inet_diag_sockid& id = question.body.id;
  id = {.idiag_sport = htons(peer.port),
        .idiag_dport = htons(server.port),
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(id.idiag_src, peer.address.data(), sizeof id.idiag_src);
  std::memcpy(id.idiag_dst, server.address.data(), sizeof id.idiag_dst);

  thread_local const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  if (send(kernel.get(), &question, sizeof question, 0) < 0 ||
      recv(kernel.get(), &answer, sizeof answer, 0) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A socket that its process has closed shows as root's.
  if (answer.body.idiag_state != TCP_ESTABLISHED || answer.body.idiag_inode == 0)
    return std::nullopt;
  return answer.body.idiag_uid;
}

// The same from /proc, which is slow, for sandboxes and kernels that do not answer that question.
std::optional<uid_t> LookInProc(const Endpoint& peer, const Endpoint& server) {
  for (const bool six : {false, true}) {
    const auto spelled = [&](const Endpoint& end) {
      const auto& [a, b, c, d] = end.address;
      if (end.family == AF_INET6)
        return absl::StrFormat("%08X%08X%08X%08X:%04X", a, b, c, d, end.port);
      return absl::StrFormat("%s%08X:%04X", six ? "0000000000000000FFFF0000" : "", a, end.port);
    };
    const std::string table = ReadFile(six ? "/proc/net/tcp6" : "/proc/net/tcp").value_or("");
    // 01 is an established connection.
    const size_t at = table.find(absl::StrFormat(" %s %s 01 ", spelled(peer), spelled(server)));
    if (at == std::string::npos) continue;
    const std::vector<std::string> fields =
        absl::StrSplit(table.substr(at, table.find('\n', at) - at), ' ', absl::SkipEmpty());
    constexpr size_t kUser = 6;
    constexpr size_t kInode = 8;
    uid_t user = 0;
    if (fields.size() > kInode && fields[kInode] != "0" && absl::SimpleAtoi(fields[kUser], &user))
      return user;
  }
  return std::nullopt;
}

}  // namespace

std::optional<uid_t> UserOfPeer(const std::string& peer, const std::string& server) {
  const std::optional<Endpoint> from = ParseEndpoint(peer);
  const std::optional<Endpoint> to = ParseEndpoint(server);
  if (!from || !to) return std::nullopt;
  const std::optional<uid_t> user = AskKernel(*from, *to);
  return user ? user : LookInProc(*from, *to);
}

}  // namespace cubinet
