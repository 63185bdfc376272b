#include "core/http/http.h"

#include <unistd.h>

#include <memory>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/http/connections.h"

namespace cubinet {
namespace {

constexpr int64_t kMaxRedirects = 10;
constexpr size_t kMaxHeaders = 256;

struct Receiver {
  HttpResponse& response;
  uint64_t max_bytes;
};

// libcurl stops the transfer when one of these two returns less than `count`.
size_t TakeBody(const char* bytes, size_t /*one*/, size_t count, Receiver* receiver) {
  receiver->response.body.append(bytes, count);
  return receiver->response.body.size() <= receiver->max_bytes ? count : 0;
}

size_t TakeHeader(const char* bytes, size_t /*one*/, size_t count, Receiver* receiver) {
  const absl::string_view line(bytes, count);
  std::map<std::string, std::string>& headers = receiver->response.headers;
  // Those of a redirect or a proxy have come before.
  if (absl::StartsWith(line, "HTTP/")) headers.clear();
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(line, absl::MaxSplits(':', 1));
  headers.emplace(absl::AsciiStrToLower(parts.first), absl::StripAsciiWhitespace(parts.second));
  return headers.size() <= kMaxHeaders ? count : 0;
}

// Where libcurl is linked in, it knows no system's file. These are Debian's, Red Hat's and SUSE's.
std::string UsualAuthorities() {
  if (std::string chosen = Variable("SSL_CERT_FILE"); !chosen.empty()) return chosen;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem"}) {
    if (IsFile(file)) return file;
  }
  return "";
}

void Describe(const HttpRequest& request, const Libcurl& curl, CURL* transfer) {
  const auto set = [&](CURLoption option, auto value) {
    curl.easy_setopt(transfer, option, value);
  };
  const bool is_https = absl::StartsWithIgnoreCase(request.url, "https:");
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "cubinet/" CUBINET_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, request.connect_limit.count());
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, request.silence_limit.count());
  set(CURLOPT_TIMEOUT, request.time_limit.count());
  if (!request.may_use_proxy) set(CURLOPT_PROXY, "");
  if (request.follows_redirects) {
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMaxRedirects);
    set(CURLOPT_REDIR_PROTOCOLS_STR, is_https ? "https" : "http,https");
  }
  const std::string authorities =
      request.authorities.empty() ? UsualAuthorities() : request.authorities;
  if (!authorities.empty()) {
    set(CURLOPT_CAINFO, authorities.c_str());
    // With a folder beside it, libcurl would read the file anew for each connection.
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!request.aws_scope.empty()) {
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + request.aws_scope).c_str());
    set(CURLOPT_USERNAME, request.aws_access_key.c_str());
    set(CURLOPT_PASSWORD, request.aws_secret_key.c_str());
  }
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
}

absl::StatusCode CodeOf(CURLcode outcome) {
  switch (outcome) {
    case CURLE_OK:
      return absl::StatusCode::kOk;
    case CURLE_OPERATION_TIMEDOUT:
      return absl::StatusCode::kDeadlineExceeded;
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_WEIRD_SERVER_REPLY:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kFailedPrecondition;
  }
}

CURLcode Perform(const Libcurl& curl, CURL* transfer) {
  static const pid_t owner = getpid();
  static auto* const shared = new Connections(curl);
  // A child of fork() must leave its parent's connections alone.
  return getpid() == owner ? shared->Perform(transfer) : Connections(curl).Perform(transfer);
}

}  // namespace

bool HttpResponse::is_worth_repeating() const {
  if (!failure.ok()) return absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure);
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

std::string HttpResponse::Describe() const {
  return failure.ok() ? absl::StrCat("HTTP ", status) : std::string(failure.message());
}

HttpResponse CallHttp(const HttpRequest& request) {
  const absl::StatusOr<const Libcurl*> opened = Libcurl::Open();
  if (!opened.ok()) return {.failure = opened.status()};
  const Libcurl& curl = **opened;
  curl_slist* headers = nullptr;
  const absl::Cleanup free_headers = [&] { curl.slist_free_all(headers); };
  for (const std::string& line : request.headers) {
    if (line.find_first_of("\r\n") != std::string::npos)
      return {.failure = absl::FailedPreconditionError("a header of the request has a line break")};
    headers = curl.slist_append(headers, line.c_str());
  }
  const std::unique_ptr<CURL, decltype(curl.easy_cleanup)> transfer(curl.easy_init(),
                                                                    curl.easy_cleanup);
  if (transfer == nullptr) return {.failure = absl::UnavailableError("libcurl cannot start")};

  HttpResponse response;
  Receiver receiver{response, request.max_bytes};
  Describe(request, curl, transfer.get());
  curl.easy_setopt(transfer.get(), CURLOPT_HTTPHEADER, headers);
  curl.easy_setopt(transfer.get(), CURLOPT_WRITEFUNCTION, TakeBody);
  curl.easy_setopt(transfer.get(), CURLOPT_WRITEDATA, &receiver);
  curl.easy_setopt(transfer.get(), CURLOPT_HEADERFUNCTION, TakeHeader);
  curl.easy_setopt(transfer.get(), CURLOPT_HEADERDATA, &receiver);
  const CURLcode outcome = Perform(curl, transfer.get());
  curl.easy_getinfo(transfer.get(), CURLINFO_RESPONSE_CODE, &response.status);
  response.failure = absl::Status(CodeOf(outcome), curl.easy_strerror(outcome));
  if (outcome == CURLE_UNSUPPORTED_PROTOCOL && response.status / 100 == 3)
    response.failure = absl::FailedPreconditionError("it redirects to a less safe protocol");
  if (response.body.size() > request.max_bytes)
    response.failure = absl::OutOfRangeError("the answer is too large");
  return response;
}

void BackOff(int failures, std::chrono::milliseconds first) {
  std::random_device random;
  const double share = std::uniform_real_distribution<>()(random);
  std::this_thread::sleep_for(share * first * (1 << (failures - 1)));
}

std::string UrlEncoded(absl::string_view text, absl::string_view also_plain) {
  std::string encoded;
  for (const char c : text) {
    const bool plain =
        absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(also_plain, c);
    encoded += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return encoded;
}

}  // namespace cubinet
