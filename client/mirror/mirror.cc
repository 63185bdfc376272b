#include "client/mirror/mirror.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/mirror/files.h"
#include "core/base/status.h"
#include "core/http/http.h"

namespace cubinet {
namespace {

// In a row, with none of them getting further than the last.
constexpr int kAttempts = 3;
constexpr std::chrono::milliseconds kFirstPause{250};
constexpr int64_t kPartialContent = 206;
// All else in a URL that a user has typed, such as a space or an accent, is encoded.
constexpr absl::string_view kUrlPunctuation = "%:/?@[]!$&'()*+;=";

// Nothing if it is no URL of HTTP with a host and a port that can be read. `base` has no query.
std::optional<std::string> WithoutPassword(absl::string_view base) {
  if (!absl::StartsWithIgnoreCase(base, "https://") && !absl::StartsWithIgnoreCase(base, "http://"))
    return std::nullopt;
  const absl::string_view scheme = base.substr(0, base.find("://") + 3);
  absl::string_view rest = base.substr(scheme.size());
  // Two URLs have been joined by something other than a comma.
  if (absl::StrContains(rest, "://")) return std::nullopt;
  const size_t at = rest.substr(0, rest.find('/')).rfind('@');
  if (at != absl::string_view::npos) rest.remove_prefix(at + 1);
  // A password with a / or a ? in it ends up as the port. An address of IPv6 is in brackets.
  const absl::string_view host = rest.substr(0, rest.find('/'));
  const size_t colon = host.find(':', host.rfind(']') + 1);
  uint32_t port = 0;
  if (colon != absl::string_view::npos && !absl::SimpleAtoi(host.substr(colon + 1), &port))
    return std::nullopt;
  return absl::StrCat(scheme, rest);
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Mirror>>> Mirror::ParseList(absl::string_view urls,
                                                                       const Limits& limits) {
  std::vector<std::unique_ptr<Mirror>> mirrors;
  for (absl::string_view url : absl::StrSplit(urls, ',', absl::SkipWhitespace())) {
    url = absl::StripAsciiWhitespace(url);
    const absl::string_view base = url.substr(0, url.find('?'));
    const std::optional<std::string> name = WithoutPassword(absl::StripSuffix(base, "/"));
    // It is not quoted, since nobody can tell where its secrets are.
    if (!name) {
      return Rejected("item ", mirrors.size() + 1,
                      " of the mirrors (by default CUBINET_MIRROR) is no mirror: "
                      "write https://HOST/PATH or http://HOST/PATH, with commas between several. A "
                      "folder needs a web server. "
                      "In a password or a query, write , / ? as %2C %2F %3F");
    }
    std::unique_ptr<Mirror> mirror(new Mirror(limits));
    mirror->name_ = *name;
    mirror->base_ = UrlEncoded(absl::StripSuffix(base, "/"), kUrlPunctuation) + "/";
    mirror->query_ = UrlEncoded(url.substr(base.size()), kUrlPunctuation);
    mirrors.push_back(std::move(mirror));
  }
  return mirrors;
}

std::string Mirror::ShownName() const {
  const size_t at = name_.rfind('@');
  if (at == std::string::npos) return name_;
  return absl::StrCat(name_.substr(0, name_.find("://")), "://...", name_.substr(at));
}

absl::StatusOr<std::string> Mirror::Download(const std::string& path) {
  if (const MutexLock lock(mutex_); Clock::now() < paused_until_) return outage_;
  // S3 would read a plain + in a release's name as a space.
  HttpRequest request{.url = absl::StrCat(base_, UrlEncoded(path, "/"), query_),
                      .max_bytes = kMaxMirrorFileBytes,
                      .connect_limit = limits_.silence,
                      .silence_limit = limits_.silence,
                      .time_limit = limits_.download,
                      .follows_redirects = true};
  const Clock::time_point start = Clock::now();
  std::string file;
  HttpResponse response;
  for (int failures = 0;;) {
    if (!file.empty()) request.headers = {absl::StrCat("Range: bytes=", file.size(), "-")};
    response = CallHttp(request);
    const size_t before = file.size();
    if (response.status == kPartialContent) {
      file += response.body;
    } else if (response.ok() || (response.status / 100 == 2 && response.body.size() > before)) {
      // A server that knows no ranges starts again.
      file = std::move(response.body);
    }
    if (file.size() > kMaxMirrorFileBytes) return absl::DataLossError("its file is too large");
    if (response.ok()) return file;

    failures = file.size() > before ? 0 : failures + 1;
    const bool is_silent = failures != 0 && absl::IsDeadlineExceeded(response.failure);
    const bool is_late = Clock::now() - start > limits_.download;
    if (!response.is_worth_repeating() || failures == kAttempts || is_silent || is_late) break;
    if (failures != 0) BackOff(failures, kFirstPause);
  }
  if (response.status == 404 || response.status == 410)
    return absl::NotFoundError("it has no file " + path);
  absl::Status failure = absl::UnavailableError(response.Describe());
  if (response.status != 0 && !response.is_worth_repeating()) return failure;
  // Otherwise each of a thousand files would wait for it before the next mirror is asked.
  const MutexLock lock(mutex_);
  outage_ = failure;
  paused_until_ = Clock::now() + limits_.pause;
  return failure;
}

}  // namespace cubinet
