#include "cache/aws/credential_sources.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "cache/aws/text.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/base/unix_socket.h"
#include "core/http/http.h"

namespace cubinet {
namespace {

constexpr std::chrono::seconds kProcessLimit{60};
constexpr std::chrono::milliseconds kProcessCheck{10};
constexpr std::chrono::milliseconds kFirstPause{200};
constexpr uint64_t kMaxAnswerBytes = uint64_t{1} << 20;
constexpr int kAttempts = 3;
// The addresses that AWS documents. Tests name a mock instead, or turn the source off.
constexpr const char* kEcsAgent = "169.254.170.2";
constexpr std::array kEksAgents = {"169.254.170.23", "[fd00:ec2::23]"};
constexpr const char* kMetadataService = "http://169.254.169.254";
constexpr const char* kMetadataServiceOnIpv6 = "http://[fd00:ec2::254]";

absl::StatusOr<AwsCredentials> Completed(AwsCredentials keys, const std::string& expiry,
                                         const std::string& who) {
  if (keys.access_key.empty() || keys.secret_key.empty()) return Rejected(who, " gave no keys");
  if (expiry.empty()) return keys;
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, expiry, &time, nullptr))
    return Rejected(who, " gave an Expiration that is no time like 2030-01-31T12:00:00Z");
  keys.expires = absl::ToChronoTime(time);
  return keys;
}

HttpResponse CallPatiently(HttpRequest request) {
  request.max_bytes = kMaxAnswerBytes;
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = CallHttp(request);
    const bool is_silent = absl::IsDeadlineExceeded(response.failure);
    if (!response.is_worth_repeating() || is_silent || attempt == kAttempts) return response;
    BackOff(attempt, kFirstPause);
  }
}

absl::Status FailureOf(const HttpResponse& response, const std::string& who) {
  const std::string code = XmlElement(response.body, "Code").substr(0, 80);
  // STS says these with a 400.
  const bool may_pass =
      response.is_worth_repeating() || code == "Throttling" || code == "IDPCommunicationError";
  return {may_pass ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          absl::StrCat(who, ": ", response.Describe(), code.empty() ? "" : " ", code)};
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadUserText(path, kMaxAnswerBytes));
  return std::string(absl::StripAsciiWhitespace(text));
}

// `form` has the action and what only it takes.
absl::StatusOr<AwsCredentials> CallSts(HttpRequest request, std::string form, const AwsRole& role,
                                       const AwsProfile& profile) {
  absl::StrAppend(&form, "&Version=2011-06-15&RoleArn=", UrlEncoded(role.arn),
                  "&RoleSessionName=", UrlEncoded(FirstNonEmpty({role.session_name, "cubinet"})));
  request.method = "POST";
  request.body = form;
  request.url =
      FirstNonEmpty({profile.EndpointOf("sts"),
                     absl::StrCat("https://sts.", profile.Region(), ".", profile.Domain())});
  request.authorities = profile.Authorities();
  request.headers.emplace_back("Content-Type: application/x-www-form-urlencoded");
  const HttpResponse response = CallPatiently(std::move(request));
  const std::string who = "STS, asked for the role " + role.arn;
  if (!response.ok()) return FailureOf(response, who);
  const auto field = [&](const char* name) { return XmlElement(response.body, name); };
  return Completed({field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken")},
                   field("Expiration"), who);
}

// The agent's token and its answer may travel in the clear only within this machine.
bool IsSafeForAgent(absl::string_view url) {
  if (absl::StartsWith(url, "https://")) return true;
  if (!absl::ConsumePrefix(&url, "http://")) return false;
  absl::string_view host = url.substr(0, url.find_first_of("/?#"));
  if (absl::StrContains(host, '@')) return false;
  if (!absl::EndsWith(host, "]")) host = host.substr(0, host.rfind(':'));
  return host == kEcsAgent || std::ranges::count(kEksAgents, host) != 0 ||
         IsLocalAddress(absl::StrCat(host, ":80"));
}

}  // namespace

absl::StatusOr<AwsCredentials> ParseCredentials(const std::string& json, const std::string& who) {
  const auto answer = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!answer.is_object()) return Rejected(who, " gave no JSON object");
  const auto field = [&](const char* name) {
    const auto found = answer.find(name);
    return found != answer.end() && found->is_string() ? found->get<std::string>() : "";
  };
  return Completed({field("AccessKeyId"), field("SecretAccessKey"),
                    FirstNonEmpty({field("SessionToken"), field("Token")})},
                   field("Expiration"), who);
}

absl::StatusOr<AwsCredentials> CredentialsOfProcess(const std::string& command) {
  const std::string who = "the profile's credential_process";
  CUBINET_ASSIGN_OR_RETURN(const Fd output, CreateMemoryFile());
  CUBINET_ASSIGN_OR_RETURN(const pid_t child,
                           Spawn({.arguments = {"/bin/sh", "-c", command},
                                  .descriptors = {-1, output.get(), STDERR_FILENO}}));
  const auto deadline = std::chrono::steady_clock::now() + kProcessLimit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(kProcessCheck);
  }
  if (!WIFEXITED(status))
    return absl::UnavailableError(
        absl::StrCat(who, " crashed, or took over ", kProcessLimit.count(), " s"));
  if (WEXITSTATUS(status) != 0) return Rejected(who, " ended with status ", WEXITSTATUS(status));
  CUBINET_ASSIGN_OR_RETURN(const std::string json, ReadFromStart(output.get()));
  CUBINET_ASSIGN_OR_RETURN(AwsCredentials credentials, ParseCredentials(json, who));
  credentials.is_from_process = true;
  return credentials;
}

absl::StatusOr<AwsCredentials> AssumeRole(const AwsRole& role, const AwsCredentials& source,
                                          const AwsProfile& profile) {
  HttpRequest request;
  SignWith(source, profile.Region() + ":sts", request);
  const std::string extra =
      role.external_id.empty() ? "" : "&ExternalId=" + UrlEncoded(role.external_id);
  return CallSts(std::move(request), "Action=AssumeRole" + extra, role, profile);
}

absl::StatusOr<AwsCredentials> AssumeRoleWithWebIdentity(const AwsRole& role,
                                                         const std::string& token_file,
                                                         const AwsProfile& profile) {
  CUBINET_ASSIGN_OR_RETURN(const std::string token, ReadToken(token_file));
  return CallSts({}, "Action=AssumeRoleWithWebIdentity&WebIdentityToken=" + UrlEncoded(token), role,
                 profile);
}

absl::StatusOr<AwsCredentials> CredentialsOfContainer() {
  HttpRequest request{.url = AwsVariable("CONTAINER_CREDENTIALS_FULL_URI"), .may_use_proxy = false};
  if (const std::string path = AwsVariable("CONTAINER_CREDENTIALS_RELATIVE_URI"); !path.empty())
    request.url = absl::StrCat("http://", kEcsAgent, path);
  if (request.url.empty()) return absl::NotFoundError("no variable names a container's agent");
  if (!IsSafeForAgent(request.url)) {
    return Rejected(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https://, on loopback, or the agent "
        "of ECS or EKS");
  }
  std::string token = AwsVariable("CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string path = AwsVariable("CONTAINER_AUTHORIZATION_TOKEN_FILE"); !path.empty()) {
    CUBINET_ASSIGN_OR_RETURN(token, ReadToken(path));
  }
  if (!token.empty()) request.headers = {"Authorization: " + token};
  const HttpResponse response = CallPatiently(request);
  const std::string who = "the container's agent for credentials";
  if (!response.ok()) return FailureOf(response, who);
  return ParseCredentials(response.body, who);
}

absl::StatusOr<AwsCredentials> CredentialsOfInstance(const AwsProfile& profile) {
  const std::string who = "the instance's metadata service";
  if (absl::EqualsIgnoreCase(AwsVariable("EC2_METADATA_DISABLED"), "true"))
    return absl::NotFoundError(who + " is turned off");
  const std::string mode = FirstNonEmpty({AwsVariable("EC2_METADATA_SERVICE_ENDPOINT_MODE"),
                                          profile.Get("ec2_metadata_service_endpoint_mode")});
  const std::string service = FirstNonEmpty(
      {AwsVariable("EC2_METADATA_SERVICE_ENDPOINT"), profile.Get("ec2_metadata_service_endpoint"),
       absl::EqualsIgnoreCase(mode, "IPv6") ? kMetadataServiceOnIpv6 : kMetadataService});
  const auto ask = [&](const char* method, const std::string& path, const std::string& header) {
    return CallPatiently({.method = method,
                          .url = absl::StrCat(absl::StripSuffix(service, "/"), "/latest/", path),
                          .headers = {header},
                          .connect_limit = std::chrono::seconds(1),
                          .silence_limit = std::chrono::seconds(2),
                          .may_use_proxy = false});
  };
  const HttpResponse token = ask("PUT", "api/token", "X-aws-ec2-metadata-token-ttl-seconds: 60");
  if (token.status != 0 && token.is_worth_repeating()) return FailureOf(token, who);
  if (!token.ok()) return absl::NotFoundError(FailureOf(token, who).message());
  const std::string header = "X-aws-ec2-metadata-token: " + token.body;
  const std::string folder = "meta-data/iam/security-credentials/";
  HttpResponse answer = ask("GET", folder, header);
  if (answer.status == 404) return absl::NotFoundError("the instance has no role");
  if (answer.ok())
    answer =
        ask("GET", folder + UrlEncoded(absl::StripAsciiWhitespace(answer.body), "+=,@"), header);
  if (!answer.ok()) return FailureOf(answer, who);
  return ParseCredentials(answer.body, who);
}

}  // namespace cubinet
