#include "cubinet/client.h"

#include "client/bundle/writer.h"
#include "client/session/tasks.h"
#include "core/base/environment.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

namespace cubinet {

ClientSettings ClientSettings::FromEnvironment() {
  const CredentialVariables credentials = CredentialsFromEnvironment();
  const uint64_t cache_bytes = ClientSettings().cache_bytes;
  return {.server = ServerFromEnvironment(),
          .cache_dir = DefaultCacheDirectory(),
          .offline = OfflineFromEnvironment(),
          .toolchain = ToolchainFromEnvironment(),
          .record_dir = RecordFromEnvironment(),
          .cache_bytes = CacheSizeFromEnvironment(cache_bytes).value_or(cache_bytes),
          .token = credentials.token,
          .token_file = credentials.token_file,
          .tls_ca = credentials.tls_ca,
          .tls_cert = credentials.tls_cert,
          .tls_key = credentials.tls_key};
}

Client::Client(ClientSettings settings)
    : session_(std::make_unique<Session>(std::move(settings))) {}

Client::~Client() = default;

Result Client::Compile(const Request& request) {
  const Request checked = WithTrueDigests(request);
  Result result = session_->Compile(checked);
  session_->recorder().Add({checked}, result);
  return result;
}

Result Client::Compile(const Task& task) { return CompileTask(*session_, task); }

absl::StatusOr<std::string> ToBundle(const Result& result) {
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf({result}));
  BundleWriter writer;
  for (Entry& entry : entries) CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
  return std::move(writer).Finish();
}

}  // namespace cubinet
