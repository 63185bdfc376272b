#pragma once

// AWS's standard chain of credentials. AWS's own library for it is in neither Debian nor, as a
// static archive, conda-forge.

#include <chrono>
#include <optional>
#include <string>

#include "cache/aws/profile.h"
#include "core/http/http.h"

namespace cubinet {

struct AwsCredentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::optional<std::chrono::system_clock::time_point> expires;
  // From a `credential_process`, which is too dear to run often.
  bool is_from_process = false;
};

// From the first of these that is set up: the variables; the profile, with its role or its process;
// a web identity; the container's agent; the instance's metadata service. One that is set up and
// fails is an error, and no reason to act as somebody else: Unavailable if that may pass.
absl::StatusOr<AwsCredentials> FindAwsCredentials(const AwsProfile& profile);

// `scope` is "REGION:SERVICE".
void SignWith(const AwsCredentials& credentials, const std::string& scope, HttpRequest& request);

}  // namespace cubinet
