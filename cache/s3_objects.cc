#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cache/aws/account.h"
#include "cache/aws/text.h"
#include "cache/object_store.h"
#include "core/base/status.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

// As in the standard mode of AWS's SDKs.
constexpr int kAttempts = 3;
constexpr std::chrono::milliseconds kFirstPause{100};
constexpr std::chrono::milliseconds kFirstPauseWhenThrottled{1000};
// A call that has timed out is not repeated after this, so a silent bucket costs a request one
// wait.
constexpr std::chrono::seconds kLastAttempt{4};
// The limit for an answer that is no object, such as a listing.
constexpr uint64_t kMaxAnswerBytes = uint64_t{16} << 20;
constexpr absl::string_view kThrottled = "too many requests";

// An answer, with the code that S3 puts into the body of an error.
struct Answer {
  bool is_throttled() const { return http.status == 429 || code == "SlowDown"; }
  bool has_expired() const { return code == "ExpiredToken" || code == "TokenRefreshRequired"; }
  bool is_worth_repeating() const {
    return http.is_worth_repeating() || code == "RequestTimeout" || has_expired();
  }

  HttpResponse http;
  std::string code;
};

std::string RemedyFor(const Answer& answer) {
  const auto region = answer.http.headers.find("x-amz-bucket-region");
  const bool is_elsewhere =
      answer.http.status == 301 || answer.code == "AuthorizationHeaderMalformed";
  if (is_elsewhere) {
    return absl::StrCat(
        "; the bucket is in another region: set AWS_REGION",
        region == answer.http.headers.end() ? "" : "=" + region->second.substr(0, 40));
  }
  if (answer.code != "AccessDenied") return "";
  return "; a node needs s3:GetObject, s3:PutObject and s3:DeleteObject, and s3:ListBucket, "
         "without "
         "which S3 answers 403 for an absent object";
}

class S3 final : public ObjectStore {
 public:
  S3(std::string bucket, std::string prefix, std::unique_ptr<AwsAccount> account)
      : bucket_(std::move(bucket)), prefix_(std::move(prefix)), account_(std::move(account)) {}

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t limit) override {
    return Call("GET", PathOf(name), "", limit);
  }
  absl::Status Has(const std::string& name) override { return Call("HEAD", PathOf(name)).status(); }
  absl::Status Put(const std::string& name, absl::string_view bytes) override {
    return Call("PUT", PathOf(name), bytes).status();
  }
  absl::Status Sync() override { return absl::OkStatus(); }

  absl::Status Delete(const std::string& name) override {
    const absl::Status status = Call("DELETE", PathOf(name)).status();
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder,
                                                const std::string& start) override {
    const std::string path = prefix_ + folder + "/";
    std::vector<std::string> names;
    std::string continuation;
    while (true) {
      // This curl signs a query as it stands, so its parameters must be sorted.
      CUBINET_ASSIGN_OR_RETURN(
          const std::string page,
          Call("GET",
               absl::StrCat("?", continuation, "list-type=2&prefix=", UrlEncoded(path + start))));
      for (const std::string& key : XmlElements(page, "Key"))
        names.emplace_back(absl::StripPrefix(key, path));
      const std::string token = XmlElement(page, "NextContinuationToken");
      if (token.empty()) return names;
      continuation = "continuation-token=" + UrlEncoded(token) + "&";
    }
  }

 private:
  std::string PathOf(const std::string& name) const { return UrlEncoded(prefix_ + name, "/"); }

  std::string UrlOf(const AwsProfile& profile, const std::string& path) const {
    if (const std::string endpoint = profile.EndpointOf("s3"); !endpoint.empty())
      return absl::StrCat(absl::StripSuffix(endpoint, "/"), "/", bucket_, "/", path);
    const std::string host = absl::StrCat("s3.", profile.Region(), ".", profile.Domain());
    // AWS's certificate does not cover a bucket whose name has a dot.
    if (absl::StrContains(bucket_, '.'))
      return absl::StrCat("https://", host, "/", bucket_, "/", path);
    return absl::StrCat("https://", bucket_, ".", host, "/", path);
  }

  absl::StatusOr<std::string> Call(const std::string& method, const std::string& path,
                                   absl::string_view sent = "", uint64_t limit = kMaxAnswerBytes) {
    HttpRequest request{.method = method, .body = sent, .max_bytes = limit};
    request.headers = {"x-amz-content-sha256: " + Digest::Of(sent).Hex()};
    if (method == "PUT") request.headers.emplace_back("Content-Type: application/octet-stream");
    const auto deadline = std::chrono::steady_clock::now() + kLastAttempt;
    for (int attempt = 1;; ++attempt) {
      CUBINET_ASSIGN_OR_RETURN(Answer answer, CallOnce(request, path));
      if (answer.http.ok()) return std::move(answer.http.body);
      const bool is_too_late = absl::IsDeadlineExceeded(answer.http.failure) &&
                               std::chrono::steady_clock::now() > deadline;
      if (!answer.is_worth_repeating() || attempt == kAttempts || is_too_late)
        return ErrorOf(answer);
      BackOff(attempt, answer.is_throttled() ? kFirstPauseWhenThrottled : kFirstPause);
    }
  }

  absl::StatusOr<Answer> CallOnce(HttpRequest request, const std::string& path) {
    const auto login = account_->Get();
    if (!login.ok()) return absl::UnavailableError(login.status().message());
    const AwsProfile& profile = (*login)->profile;
    request.url = UrlOf(profile, path);
    request.authorities = profile.Authorities();
    SignWith((*login)->credentials, profile.Region() + ":s3", request);
    Answer answer{CallHttp(request)};
    if (answer.http.status / 100 != 2)
      answer.code = XmlElement(answer.http.body, "Code").substr(0, 80);
    if (answer.has_expired()) account_->Discard(*login);
    return answer;
  }

  absl::Status ErrorOf(const Answer& answer) const {
    if (absl::IsOutOfRange(answer.http.failure)) return answer.http.failure;
    // A missing bucket is a fault of the setup, and must not pass for a missing object.
    if (answer.http.failure.ok() && answer.http.status == 404 && answer.code != "NoSuchBucket")
      return absl::NotFoundError("");
    if (answer.is_throttled())
      return absl::UnavailableError(absl::StrCat("s3://", bucket_, ": ", kThrottled));
    return absl::UnavailableError(absl::StrCat("s3://", bucket_, ": ", answer.http.Describe(),
                                               answer.code.empty() ? "" : " ", answer.code,
                                               RemedyFor(answer)));
  }

  const std::string bucket_;
  const std::string prefix_;
  const std::unique_ptr<AwsAccount> account_;
};

}  // namespace

bool IsThrottled(const absl::Status& status) {
  return absl::IsUnavailable(status) && absl::EndsWith(status.message(), kThrottled);
}

absl::StatusOr<std::unique_ptr<ObjectStore>> S3Objects(const std::string& url) {
  absl::string_view rest = url;
  const bool has_scheme = absl::ConsumePrefix(&rest, "s3://");
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::StripSuffix(rest, "/"), absl::MaxSplits('/', 1));
  if (!has_scheme || parts.first.empty() || UrlEncoded(rest, "/") != rest) {
    return Rejected(
        "'", url,
        "' is no bucket: write s3://BUCKET or s3://BUCKET/PREFIX, with letters, digits, - . and _");
  }
  auto account = std::make_unique<AwsAccount>();
  // A source of credentials that is down is an outage like the bucket's own, and a node starts.
  if (absl::Status login = account->Get().status(); absl::IsInvalidArgument(login)) return login;
  return std::make_unique<S3>(parts.first, parts.second.empty() ? "" : parts.second + "/",
                              std::move(account));
}

}  // namespace cubinet
