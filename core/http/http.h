#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // Each is "Name: value".
  std::vector<std::string> headers;
  absl::string_view body;

  // Of the answer's body.
  uint64_t max_bytes = uint64_t{16} << 20;
  std::chrono::seconds connect_limit{2};
  std::chrono::seconds silence_limit{5};
  // 0 for none.
  std::chrono::seconds time_limit{0};

  // It never follows one from HTTPS to HTTP.
  bool follows_redirects = false;
  // As http_proxy, https_proxy and no_proxy say.
  bool may_use_proxy = true;
  // A file of them. By default SSL_CERT_FILE, or else the system's.
  std::string authorities;

  // To sign it for AWS: "REGION:SERVICE", and a key.
  std::string aws_scope;
  std::string aws_access_key;
  std::string aws_secret_key;
};

struct HttpResponse {
  bool ok() const { return failure.ok() && status / 100 == 2; }
  // Whether the same request may well succeed in a moment.
  bool is_worth_repeating() const;
  // The failure, or else "HTTP 404".
  std::string Describe() const;

  // Why no whole answer came: DeadlineExceeded, OutOfRange for one that is too large, Unavailable
  // for a connection that failed or broke, and otherwise FailedPrecondition. The rest then has what
  // did come.
  absl::Status failure;
  int64_t status = 0;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Thread-safe. All calls of a process share their connections.
HttpResponse CallHttp(const HttpRequest& request);

// Sleeps before a repeat: for a random time below `first`, which doubles with each failure.
void BackOff(int failures, std::chrono::milliseconds first);

// Percent-encodes all but letters, digits, "-._~" and `also_plain`.
std::string UrlEncoded(absl::string_view text, absl::string_view also_plain = "");

}  // namespace cubinet
