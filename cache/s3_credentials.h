#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace cubinet {

struct AwsSettings {
  // From the AWS_ variables, or else from the profile in the credentials and config files, as they
  // are now.
  static absl::StatusOr<AwsSettings> Read();

  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region;
  // Empty for AWS itself.
  std::string endpoint;
  std::string ca_bundle;
};

}  // namespace cubinet
