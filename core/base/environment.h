#pragma once

// Everything that Cubinet takes from environment variables and from where it is installed.

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// Empty if it is not set.
std::string Variable(const char* name);

// CUBINET_SERVER; empty for the per-user server.
std::string ServerFromEnvironment();

// CUBINET_MIRROR: URLs, with commas between them.
std::string MirrorFromEnvironment();

// CUBINET_TOOLCHAIN; empty for the server's default.
std::string ToolchainFromEnvironment();

// CUBINET_RECORD, absolute; empty for no record.
std::string RecordFromEnvironment();

// CUBINET_OFFLINE.
bool OfflineFromEnvironment();

// CUBINET_STRICT.
bool StrictFromEnvironment();
// CUBINET_LOG, absolute; empty for no log.
std::string LogFromEnvironment();
// CUBINET_BASE_DIR, absolute; empty for none.
std::string BaseDirectoryFromEnvironment();

// CUBINET_CACHE_DIR, or the user's cache folder. Absolute.
std::string DefaultCacheDirectory();

// CUBINET_TOOLCHAIN_DIR alone, or the user's folder and then the installation's. New toolchains go
// into the first. Absolute.
std::vector<std::string> DefaultToolchainDirectories();

// The configuration file of the per-user server. It need not exist.
std::string UserServerConfigPath();

// The file that a server keeps locked for as long as it uses its data folder.
std::string DataLockPath(const std::string& data_dir);

// One of Cubinet's own programs: beside the running one, in the installation or build that this
// code was linked from, or on PATH.
absl::StatusOr<std::string> FindOwnProgram(const std::string& name);

absl::StatusOr<std::string> FindOnPath(const std::string& name);
std::vector<std::string> FindAllOnPath(const std::string& name);

// CUBINET_TOKEN, CUBINET_TOKEN_FILE, CUBINET_TLS_CA, CUBINET_TLS_CERT and CUBINET_TLS_KEY.
struct CredentialVariables {
  std::string token, token_file, tls_ca, tls_cert, tls_key;
};
CredentialVariables CredentialsFromEnvironment();

// CUBINET_CACHE_SIZE, or `otherwise`.
absl::StatusOr<uint64_t> CacheSizeFromEnvironment(uint64_t otherwise);

// The value of AWS_`name`.
std::string AwsVariable(const std::string& name);

std::string HomeDirectory();
std::string HostName();

}  // namespace cubinet
