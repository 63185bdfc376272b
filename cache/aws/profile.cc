#include "cache/aws/profile.h"

#include "absl/strings/ascii.h"
#include "cache/aws/text.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

std::string PathOf(const char* variable, const char* name) {
  return FirstNonEmpty({AwsVariable(variable), JoinPath(JoinPath(HomeDirectory(), ".aws"), name)});
}

// A file that is there and cannot be read must not pass for none, which would mean AWS's own S3.
absl::StatusOr<std::string> TextIfAny(const std::string& path) {
  return IsFile(path) ? ReadUserText(path) : "";
}

std::string ValueIn(const std::map<std::string, std::string>& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

}  // namespace

std::string FirstNonEmpty(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

absl::StatusOr<AwsProfile> AwsProfile::ReadChosen() {
  return Read(FirstNonEmpty({AwsVariable("PROFILE"), "default"}));
}

absl::StatusOr<AwsProfile> AwsProfile::Read(const std::string& name) {
  const std::string credentials_path = PathOf("SHARED_CREDENTIALS_FILE", "credentials");
  const std::string config_path = PathOf("CONFIG_FILE", "config");
  CUBINET_ASSIGN_OR_RETURN(const std::string credentials, TextIfAny(credentials_path));
  CUBINET_ASSIGN_OR_RETURN(const std::string config, TextIfAny(config_path));
  AwsProfile profile;
  profile.name_ = name;
  // Values that are there already stay, so what is read first wins.
  profile.settings_ = IniSection(credentials, name);
  profile.settings_.merge(IniSection(config, "profile " + name));
  if (name == "default") {
    profile.settings_.merge(IniSection(config, name));
  } else if (profile.settings_.empty()) {
    return Rejected("the AWS profile ", name, " is in neither ", credentials_path, " nor ",
                    config_path);
  }
  if (const std::string services = profile.Get("services"); !services.empty()) {
    profile.services_ = IniSection(config, "services " + services);
    if (profile.services_.empty())
      return Rejected(config_path, " has no [services ", services, "], which the profile ", name,
                      " names");
  }
  return profile;
}

std::string AwsProfile::Get(const std::string& setting) const {
  return ValueIn(settings_, setting);
}

std::string AwsProfile::Region() const {
  return FirstNonEmpty(
      {AwsVariable("REGION"), AwsVariable("DEFAULT_REGION"), Get("region"), "us-east-1"});
}

std::string AwsProfile::Authorities() const {
  return FirstNonEmpty({AwsVariable("CA_BUNDLE"), Get("ca_bundle")});
}

std::string AwsProfile::EndpointOf(const std::string& service) const {
  return FirstNonEmpty({AwsVariable("ENDPOINT_URL_" + absl::AsciiStrToUpper(service)),
                        AwsVariable("ENDPOINT_URL"), ValueIn(services_, service + ".endpoint_url"),
                        Get("endpoint_url")});
}

std::string AwsProfile::Domain() const {
  return Region().starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

}  // namespace cubinet
