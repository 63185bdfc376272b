#include "cache/aws/credentials.h"

#include <set>

#include "absl/strings/match.h"
#include "cache/aws/credential_sources.h"
#include "core/base/environment.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::StatusOr<AwsCredentials> Whole(AwsCredentials keys, const std::string& where) {
  if (!keys.access_key.empty() && !keys.secret_key.empty()) return keys;
  return Rejected(where, " must have both an access key and its secret");
}

absl::StatusOr<AwsCredentials> FromVariables() {
  return Whole({AwsVariable("ACCESS_KEY_ID"), AwsVariable("SECRET_ACCESS_KEY"),
                AwsVariable("SESSION_TOKEN")},
               "the AWS_ variables");
}

absl::StatusOr<AwsCredentials> FromNamedSource(const std::string& source,
                                               const AwsProfile& chosen) {
  if (absl::EqualsIgnoreCase(source, "Environment")) return FromVariables();
  if (absl::EqualsIgnoreCase(source, "EcsContainer")) return CredentialsOfContainer();
  if (absl::EqualsIgnoreCase(source, "Ec2InstanceMetadata")) return CredentialsOfInstance(chosen);
  return Rejected(
      "a role_arn needs a source_profile, a web_identity_token_file, or a "
      "credential_source of Environment, EcsContainer or Ec2InstanceMetadata");
}

// NotFound if the profile says nothing of credentials. `chosen` says where STS is, and `seen` has
// the profiles whose roles lead to this one.
absl::StatusOr<AwsCredentials> FromProfile(const AwsProfile& profile, const AwsProfile& chosen,
                                           std::set<std::string> seen) {
  const std::string where = "the AWS profile " + profile.name();
  const AwsRole role{profile.Get("role_arn"), profile.Get("role_session_name"),
                     profile.Get("external_id")};
  const AwsCredentials keys{profile.Get("aws_access_key_id"), profile.Get("aws_secret_access_key"),
                            profile.Get("aws_session_token")};
  // As the source of a role, a profile's keys go before a role of its own.
  if (!keys.access_key.empty() && (role.arn.empty() || !seen.empty())) return Whole(keys, where);
  if (role.arn.empty()) {
    if (const std::string command = profile.Get("credential_process"); !command.empty())
      return CredentialsOfProcess(command);
    if (profile.Get("sso_account_id").empty()) return absl::NotFoundError(where + " has no keys");
    return Rejected(where,
                    " signs in with SSO; use a profile whose credential_process is "
                    "`aws configure export-credentials --profile ",
                    profile.name(), "`");
  }
  if (const std::string token_file = profile.Get("web_identity_token_file"); !token_file.empty())
    return AssumeRoleWithWebIdentity(role, token_file, chosen);

  if (!seen.insert(profile.name()).second) return Rejected(where, " is its own source");
  absl::StatusOr<AwsCredentials> source;
  if (const std::string name = profile.Get("source_profile"); name.empty()) {
    source = FromNamedSource(profile.Get("credential_source"), chosen);
  } else {
    CUBINET_ASSIGN_OR_RETURN(const AwsProfile other, AwsProfile::Read(name));
    source = FromProfile(other, chosen, std::move(seen));
  }
  if (absl::IsNotFound(source.status())) return Rejected(where, ": ", source.status().message());
  if (!source.ok()) return WithContext(source.status(), where);
  return AssumeRole(role, *source, chosen);
}

}  // namespace

absl::StatusOr<AwsCredentials> FindAwsCredentials(const AwsProfile& profile) {
  if (!AwsVariable("ACCESS_KEY_ID").empty()) return FromVariables();
  absl::StatusOr<AwsCredentials> found = FromProfile(profile, profile, {});
  if (!absl::IsNotFound(found.status())) return found;
  if (const std::string token_file = AwsVariable("WEB_IDENTITY_TOKEN_FILE"); !token_file.empty()) {
    const AwsRole role{AwsVariable("ROLE_ARN"), AwsVariable("ROLE_SESSION_NAME")};
    if (role.arn.empty()) return Rejected("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
    return AssumeRoleWithWebIdentity(role, token_file, profile);
  }
  found = CredentialsOfContainer();
  if (absl::IsNotFound(found.status())) found = CredentialsOfInstance(profile);
  if (!absl::IsNotFound(found.status())) return found;
  return Rejected(
      "there are no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
      "fill in the AWS profile ",
      profile.name(), ", or give this machine a role (", found.status().message(), ")");
}

void SignWith(const AwsCredentials& credentials, const std::string& scope, HttpRequest& request) {
  request.aws_scope = scope;
  request.aws_access_key = credentials.access_key;
  request.aws_secret_key = credentials.secret_key;
  if (!credentials.session_token.empty())
    request.headers.push_back("x-amz-security-token: " + credentials.session_token);
}

}  // namespace cubinet
