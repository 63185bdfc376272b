#include "server/page_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <deque>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cubinet {
namespace {

using Clock = std::chrono::steady_clock;

// Past this, the oldest makes room.
constexpr size_t kMaxConnections = 256;
constexpr size_t kMaxRequestBytes = size_t{16} << 10;
constexpr std::chrono::seconds kConnectionTime{10};
constexpr int kStopCheckMilliseconds = 200;

std::string Answer(absl::string_view status, absl::string_view body) {
  return absl::StrCat("HTTP/1.1 ", status,
                      "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8"
                      "\r\nConnection: close\r\nContent-Length: ",
                      body.size(), "\r\n\r\n", body);
}

}  // namespace

struct PageServer::Connection {
  Fd socket;
  Clock::time_point start = Clock::now();
  std::string request;
  // What is left to send, once the request is whole.
  std::string answer;
};

absl::StatusOr<std::unique_ptr<PageServer>> PageServer::Start(const std::string& address,
                                                              Pages pages) {
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &wanted, &first) != 0)
    return absl::UnavailableError("no such host is known");
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> found(first, freeaddrinfo);
  Fd listener(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return SystemError("listen");
  }
  return std::unique_ptr<PageServer>(new PageServer(std::move(listener), std::move(pages)));
}

PageServer::PageServer(Fd listener, Pages pages)
    : listener_(std::move(listener)),
      pages_(std::move(pages)),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

int PageServer::port() const {
  // Both families have their port at the same place.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::string PageServer::AnswerTo(const std::string& request) const {
  const std::vector<std::string> words =
      absl::StrSplit(request, absl::MaxSplits(absl::ByAnyChar(" ?"), 2));
  if (words.size() < 3 || words[0] != "GET" || !pages_.contains(words[1]))
    return Answer("404 Not Found", "there is no such page\n");
  const absl::StatusOr<std::string> page = pages_.at(words[1])();
  if (page.ok()) return Answer("200 OK", *page);
  return Answer("503 Service Unavailable", absl::StrCat(page.status().message(), "\n"));
}

bool PageServer::Advance(Connection& connection) const {
  auto& [socket, start, request, answer] = connection;
  if (!answer.empty()) {
    const ssize_t sent = send(socket.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    return sent > 0 && !answer.erase(0, sent).empty();
  }
  std::array<char, 4096> piece{};
  const ssize_t received = recv(socket.get(), piece.data(), piece.size(), 0);
  if (received <= 0) return false;
  request.append(piece.data(), received);
  if (absl::StrContains(request, "\r\n\r\n") || absl::StrContains(request, "\n\n"))
    answer = AnswerTo(request);
  return request.size() <= kMaxRequestBytes;
}

void PageServer::Serve(const std::stop_token& stop) const {
  std::deque<Connection> connections;
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched;
    watched.reserve(connections.size() + 1);
    for (const Connection& each : connections)
      watched.push_back(
          {each.socket.get(), static_cast<int16_t>(each.answer.empty() ? POLLIN : POLLOUT), 0});
    watched.push_back({listener_.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), kStopCheckMilliseconds);

    for (size_t i = 0; i < connections.size(); ++i) {
      if (watched[i].revents != 0 && !Advance(connections[i])) connections[i].socket.Reset();
    }
    std::erase_if(connections, [](const Connection& each) {
      return !each.socket.valid() || Clock::now() - each.start > kConnectionTime;
    });
    Fd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.valid()) connections.push_back({std::move(accepted)});
    if (connections.size() > kMaxConnections) connections.pop_front();
  }
}

}  // namespace cubinet
