#pragma once

// The programs and services that hand out AWS's credentials. No error quotes a secret.

#include <string>

#include "cache/aws/credentials.h"

namespace cubinet {

struct AwsRole {
  std::string arn;
  // These may be empty.
  std::string session_name;
  std::string external_id;
};

// `command` is a line for the shell.
absl::StatusOr<AwsCredentials> CredentialsOfProcess(const std::string& command);

// `profile` says where STS is.
absl::StatusOr<AwsCredentials> AssumeRole(const AwsRole& role, const AwsCredentials& source,
                                          const AwsProfile& profile);
absl::StatusOr<AwsCredentials> AssumeRoleWithWebIdentity(const AwsRole& role,
                                                         const std::string& token_file,
                                                         const AwsProfile& profile);

// From the agent of ECS or of EKS Pod Identity. NotFound if no variable names one.
absl::StatusOr<AwsCredentials> CredentialsOfContainer();

// From EC2's metadata service, in its version 2. NotFound if that is turned off, is not there or
// has no role.
absl::StatusOr<AwsCredentials> CredentialsOfInstance(const AwsProfile& profile);

// The JSON in which a process, an agent and the metadata service all answer.
absl::StatusOr<AwsCredentials> ParseCredentials(const std::string& json, const std::string& who);

}  // namespace cubinet
