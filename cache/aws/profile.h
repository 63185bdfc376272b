#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace cubinet {

// A profile of AWS's config and credentials files, as they were when it was read.
class AwsProfile {
 public:
  // The one that AWS_PROFILE names, or else "default", which may be absent.
  static absl::StatusOr<AwsProfile> ReadChosen();
  static absl::StatusOr<AwsProfile> Read(const std::string& name);

  const std::string& name() const { return name_; }
  // Empty if it is not set.
  std::string Get(const std::string& setting) const;

  // For these, the AWS_ variables go before the profile.
  std::string Region() const;
  std::string Authorities() const;
  // Of "s3" or "sts". Empty for AWS's own.
  std::string EndpointOf(const std::string& service) const;
  // What follows the region in the names of AWS's own hosts.
  std::string Domain() const;

 private:
  std::string name_;
  std::map<std::string, std::string> settings_;
  // The section that its setting `services` names.
  std::map<std::string, std::string> services_;
};

std::string FirstNonEmpty(std::initializer_list<std::string> values);

}  // namespace cubinet
