#include <curl/curl.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cache/object_store.h"
#include "cache/s3_credentials.h"
#include "cache/s3_text.h"
#include "core/base/files.h"
#include "core/base/mutex.h"
#include "core/base/status.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

constexpr int64_t kConnectSeconds = 2;
constexpr int64_t kSilentSeconds = 5;
constexpr int kAttempts = 3;
// The limit for an answer that is no object, such as a listing.
constexpr uint64_t kMaxAnswerBytes = uint64_t{16} << 20;
constexpr std::chrono::milliseconds kBackOff{100};
// Files of short-lived credentials are rewritten while we run.
constexpr std::chrono::seconds kSettingsLifetime{10};

std::string Encoded(absl::string_view text, absl::string_view also_plain = "") {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain =
        absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(also_plain, c);
    encoded += plain ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  }
  return encoded;
}

struct Body {
  std::string bytes;
  uint64_t limit;
};

// curl stops the transfer when this returns less than `count`.
size_t Collect(const char* bytes, size_t /*one*/, size_t count, Body* body) {
  body->bytes.append(bytes, count);
  return body->bytes.size() <= body->limit ? count : 0;
}

// Where libcurl is linked in, it knows no system's file. These are Debian's, Red Hat's and SUSE's.
const std::string& SystemAuthorities() {
  static const std::string path = [] {
    for (const char* file : {"/etc/ssl/certs/ca-certificates.crt",
                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
      if (IsFile(file)) return file;
    }
    return "";
  }();
  return path;
}

class S3 final : public ObjectStore {
 public:
  S3(std::string bucket, std::string prefix, AwsSettings settings)
      : bucket_(std::move(bucket)), prefix_(std::move(prefix)), settings_(std::move(settings)) {}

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
               absl::StrCat("?", continuation, "list-type=2&prefix=", Encoded(path + start))));
      for (const std::string& key : XmlElements(page, "Key"))
        names.emplace_back(absl::StripPrefix(key, path));
      const std::vector<std::string> token = XmlElements(page, "NextContinuationToken");
      if (token.empty() || token[0].empty()) return names;
      continuation = "continuation-token=" + Encoded(token[0]) + "&";
    }
  }

 private:
  std::string PathOf(const std::string& name) const { return Encoded(prefix_ + name, "/"); }

  AwsSettings Settings() {
    const MutexLock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (now - read_at_ > kSettingsLifetime) {
      settings_ = AwsSettings::Read().value_or(settings_);
      read_at_ = now;
    }
    return settings_;
  }

  // Handles are used again, since each keeps its connection open.
  CURL* TakeHandle() {
    const MutexLock lock(mutex_);
    if (idle_.empty()) return curl_easy_init();
    CURL* handle = idle_.back().release();
    idle_.pop_back();
    return handle;
  }

  std::string UrlOf(const AwsSettings& aws, const std::string& path) const {
    if (!aws.endpoint.empty())
      return absl::StrCat(absl::StripSuffix(aws.endpoint, "/"), "/", bucket_, "/", path);
    // AWS's certificate does not cover a bucket whose name has a dot.
    if (absl::StrContains(bucket_, '.'))
      return absl::StrCat("https://s3.", aws.region, ".amazonaws.com/", bucket_, "/", path);
    return absl::StrCat("https://", bucket_, ".s3.", aws.region, ".amazonaws.com/", path);
  }

  // S3 expects its clients to repeat a call that it fails itself.
  absl::StatusOr<std::string> Call(const std::string& method, const std::string& path,
                                   absl::string_view sent = "", uint64_t limit = kMaxAnswerBytes) {
    for (int attempt = 1;; ++attempt) {
      int64_t status = 0;
      absl::StatusOr<std::string> answer = CallOnce(method, path, sent, limit, status);
      if (status / 100 != 5 || attempt == kAttempts) return answer;
      std::this_thread::sleep_for(kBackOff * attempt);
    }
  }

  absl::StatusOr<std::string> CallOnce(const std::string& method, const std::string& path,
                                       absl::string_view sent, uint64_t limit, int64_t& status) {
    const AwsSettings aws = Settings();
    Handle handle(TakeHandle(), curl_easy_cleanup);
    if (handle == nullptr) return absl::UnavailableError("curl cannot start");
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr,
                                                                        curl_slist_free_all);
    const auto add = [&](const std::string& line) {
      headers.reset(curl_slist_append(headers.release(), line.c_str()));
    };
    const auto set = [&](CURLoption option, auto value) {
      curl_easy_setopt(handle.get(), option, value);
    };
    add("x-amz-content-sha256: " + Digest::Of(sent).Hex());
    if (!aws.session_token.empty()) add("x-amz-security-token: " + aws.session_token);

    Body body{.limit = limit};
    curl_easy_reset(handle.get());
    set(CURLOPT_URL, UrlOf(aws, path).c_str());
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + aws.region + ":s3").c_str());
    set(CURLOPT_USERNAME, aws.access_key.c_str());
    set(CURLOPT_PASSWORD, aws.secret_key.c_str());
    const std::string& authorities = aws.ca_bundle.empty() ? SystemAuthorities() : aws.ca_bundle;
    if (!authorities.empty()) set(CURLOPT_CAINFO, authorities.c_str());
    if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (method == "PUT" || method == "DELETE") set(CURLOPT_CUSTOMREQUEST, method.c_str());
    if (method == "PUT") {
      add("Content-Type: application/octet-stream");
      set(CURLOPT_POSTFIELDS, sent.data());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(sent.size()));
    }
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_WRITEFUNCTION, Collect);
    set(CURLOPT_WRITEDATA, &body);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
    const CURLcode outcome = curl_easy_perform(handle.get());
    if (body.bytes.size() > limit) return absl::OutOfRangeError("the bucket's answer is too large");
    if (outcome != CURLE_OK)
      return absl::UnavailableError(
          absl::StrCat("s3://", bucket_, ": ", curl_easy_strerror(outcome)));
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
    {
      const MutexLock lock(mutex_);
      idle_.push_back(std::move(handle));
    }
    if (status / 100 == 2) return std::move(body.bytes);
    const std::vector<std::string> code = XmlElements(body.bytes, "Code");
    // A missing bucket is a fault of the setup, and must not pass for a missing object.
    if (status == 404 && (code.empty() || code[0] != "NoSuchBucket"))
      return absl::NotFoundError("");
    return absl::UnavailableError(absl::StrCat("s3://", bucket_, ": HTTP ", status,
                                               code.empty() ? "" : " " + code[0].substr(0, 80)));
  }

  using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

  const std::string bucket_;
  const std::string prefix_;
  Mutex mutex_;
  AwsSettings settings_ ABSL_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point read_at_ ABSL_GUARDED_BY(mutex_) =
      std::chrono::steady_clock::now();
  std::vector<Handle> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<ObjectStore>> S3Objects(const std::string& url) {
  absl::string_view rest = url;
  const bool has_scheme = absl::ConsumePrefix(&rest, "s3://");
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::StripSuffix(rest, "/"), absl::MaxSplits('/', 1));
  if (!has_scheme || parts.first.empty() || Encoded(rest, "/") != rest) {
    return Rejected(
        "'", url,
        "' is no bucket: write s3://BUCKET or s3://BUCKET/PREFIX, with letters, digits, - . and _");
  }
  CUBINET_ASSIGN_OR_RETURN(AwsSettings settings, AwsSettings::Read());
  curl_global_init(CURL_GLOBAL_DEFAULT);
  return std::make_unique<S3>(parts.first, parts.second.empty() ? "" : parts.second + "/",
                              std::move(settings));
}

}  // namespace cubinet
