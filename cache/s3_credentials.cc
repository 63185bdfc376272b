#include "cache/s3_credentials.h"

#include <map>

#include "cache/s3_text.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Values = std::map<std::string, std::string>;

std::string FirstNonEmpty(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

// Values that are there already stay, so the file that is read first wins.
void AddSection(const std::string& path, const std::string& section, Values& values) {
  values.merge(IniSection(ReadUserText(path).value_or(""), section));
}

}  // namespace

absl::StatusOr<AwsSettings> AwsSettings::Read() {
  const std::string profile = FirstNonEmpty({AwsVariable("PROFILE"), "default"});
  const std::string folder = JoinPath(HomeDirectory(), ".aws");
  const std::string credentials =
      FirstNonEmpty({AwsVariable("SHARED_CREDENTIALS_FILE"), folder + "/credentials"});
  Values file;
  AddSection(credentials, profile, file);
  // The config file heads a profile "[profile NAME]", except for the default one.
  AddSection(FirstNonEmpty({AwsVariable("CONFIG_FILE"), folder + "/config"}),
             profile == "default" ? profile : "profile " + profile, file);

  AwsSettings settings{AwsVariable("ACCESS_KEY_ID"), AwsVariable("SECRET_ACCESS_KEY"),
                       AwsVariable("SESSION_TOKEN")};
  if (settings.access_key.empty())
    settings = {file["aws_access_key_id"], file["aws_secret_access_key"],
                file["aws_session_token"]};
  if (settings.access_key.empty() || settings.secret_key.empty()) {
    return Rejected(
        "there are no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them "
        "under [",
        profile, "] in ", credentials);
  }
  settings.region = FirstNonEmpty(
      {AwsVariable("REGION"), AwsVariable("DEFAULT_REGION"), file["region"], "us-east-1"});
  settings.endpoint = FirstNonEmpty(
      {AwsVariable("ENDPOINT_URL_S3"), AwsVariable("ENDPOINT_URL"), file["endpoint_url"]});
  settings.ca_bundle = FirstNonEmpty({AwsVariable("CA_BUNDLE"), file["ca_bundle"]});
  return settings;
}

}  // namespace cubinet
