#include "core/base/environment.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include <dlfcn.h>
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"

// CMake defines this in a program that links one of our libraries.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char cubinet_program_directory[];

namespace cubinet {
namespace {

std::string Absolute(const std::string& path) {
  return NormalizePath(JoinPath(RealPath(".").value_or("/"), path));
}

std::string PathIn(const char* variable) {
  const std::string path = Variable(variable);
  return path.empty() ? "" : Absolute(path);
}

bool IsOn(const char* variable) {
  const std::string value = absl::AsciiStrToLower(Variable(variable));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

std::string UserDirectory(const char* variable, absl::string_view below_home) {
  std::string base = Variable(variable);
  if (base.empty()) base = JoinPath(Variable("HOME"), below_home);
  return Absolute(JoinPath(base, "cubinet"));
}

std::string OwnDirectory() { return ParentOf(RealPath("/proc/self/exe").value_or("/")); }

std::string LinkedProgramDirectory() {
  if (cubinet_program_directory != nullptr) return cubinet_program_directory;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&LinkedProgramDirectory), &library);
  // For a program this is argv[0], which says nothing for certain.
  const std::string path = library.dli_fname == nullptr ? "" : library.dli_fname;
  if (!BaseName(path).starts_with("libcubinet_")) return OwnDirectory();
  return JoinPath(ParentOf(ParentOf(RealPath(path).value_or("/"))), "bin");
}

bool IsProgram(const std::string& path) { return IsFile(path) && access(path.c_str(), X_OK) == 0; }

}  // namespace

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string ServerFromEnvironment() { return Variable("CUBINET_SERVER"); }

std::string MirrorFromEnvironment() { return Variable("CUBINET_MIRROR"); }

std::string ToolchainFromEnvironment() { return Variable("CUBINET_TOOLCHAIN"); }

std::string RecordFromEnvironment() { return PathIn("CUBINET_RECORD"); }

bool OfflineFromEnvironment() { return IsOn("CUBINET_OFFLINE"); }

bool StrictFromEnvironment() { return IsOn("CUBINET_STRICT"); }

std::string LogFromEnvironment() { return PathIn("CUBINET_LOG"); }

std::string BaseDirectoryFromEnvironment() { return PathIn("CUBINET_BASE_DIR"); }

std::string DefaultCacheDirectory() {
  const std::string chosen = Variable("CUBINET_CACHE_DIR");
  return chosen.empty() ? UserDirectory("XDG_CACHE_HOME", ".cache") : Absolute(chosen);
}

std::vector<std::string> DefaultToolchainDirectories() {
  const std::string chosen = Variable("CUBINET_TOOLCHAIN_DIR");
  if (!chosen.empty()) return {Absolute(chosen)};
  // A cluster's machines of both kinds may share one home folder.
#ifdef __aarch64__
  const char* const name = "toolchains-aarch64";
#else
  const char* const name = "toolchains";
#endif
  std::vector<std::string> directories = {
      JoinPath(UserDirectory("XDG_DATA_HOME", ".local/share"), name)};
  const std::string programs = ParentOf(FindOwnProgram("cubinetd").value_or("/"));
  const auto installed = RealPath(JoinPath(programs, "../share/cubinet/toolchains"));
  if (installed.ok() && *installed != directories[0]) directories.push_back(*installed);
  return directories;
}

std::string UserServerConfigPath() {
  return JoinPath(UserDirectory("XDG_CONFIG_HOME", ".config"), "cubinetd.toml");
}

std::string DataLockPath(const std::string& data_dir) { return JoinPath(data_dir, "lock"); }

absl::StatusOr<std::string> FindOwnProgram(const std::string& name) {
  for (const std::string& directory : {OwnDirectory(), LinkedProgramDirectory()}) {
    if (std::string path = JoinPath(directory, name); IsProgram(path)) return path;
  }
  if (auto path = FindOnPath(name); path.ok()) return path;
  return absl::FailedPreconditionError(
      absl::StrCat(name, " is neither in ", OwnDirectory(),
                   " nor on PATH; build the CMake target of that name, as `./dev build` does"));
}

std::vector<std::string> FindAllOnPath(const std::string& name) {
  std::vector<std::string> found;
  const std::string search = Variable("PATH");
  for (const absl::string_view directory : absl::StrSplit(search, ':', absl::SkipEmpty())) {
    if (const std::string path = JoinPath(directory, name); IsProgram(path))
      found.push_back(Absolute(path));
  }
  return found;
}

absl::StatusOr<std::string> FindOnPath(const std::string& name) {
  const std::vector<std::string> found = FindAllOnPath(name);
  if (!found.empty()) return found[0];
  return absl::FailedPreconditionError(absl::StrCat(name, " is not on PATH"));
}

CredentialVariables CredentialsFromEnvironment() {
  return {Variable("CUBINET_TOKEN"), Variable("CUBINET_TOKEN_FILE"), Variable("CUBINET_TLS_CA"),
          Variable("CUBINET_TLS_CERT"), Variable("CUBINET_TLS_KEY")};
}

absl::StatusOr<uint64_t> CacheSizeFromEnvironment(uint64_t otherwise) {
  const std::string value = Variable("CUBINET_CACHE_SIZE");
  if (value.empty()) return otherwise;
  // Less than a megabyte is a forgotten unit.
  if (const auto size = ParseSize(value); size && (*size == 0 || *size >= 1'000'000)) return *size;
  return Rejected("CUBINET_CACHE_SIZE is '", value,
                  "'; write a size such as 500MiB or 10GiB, or 0 for no limit");
}

std::string AwsVariable(const std::string& name) { return Variable(("AWS_" + name).c_str()); }

std::string HomeDirectory() { return Variable("HOME"); }

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name[0] == '\0' ? "localhost" : name.data();
}

}  // namespace cubinet
