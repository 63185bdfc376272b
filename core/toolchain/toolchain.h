#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "core/request/catalog.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Files by their role. A library's name goes on with its version.
inline constexpr const char* kPtxasFile = "bin/ptxas";
inline constexpr const char* kNvdisasmFile = "bin/nvdisasm";
inline constexpr const char* kFatbinaryFile = "bin/fatbinary";
inline constexpr const char* kNvrtcFile = "lib/libnvrtc.so.";
inline constexpr const char* kNvrtcBuiltinsFile = "lib/libnvrtc-builtins.so.";
inline constexpr const char* kJitLinkFile = "lib/libnvJitLink.so.";
inline constexpr const char* kFatbinFile = "lib/libnvfatbin.so.";
inline constexpr const char* kLibdeviceFile = "nvvm/libdevice/libdevice.10.bc";
inline constexpr const char* kHeaderFolder = "include/";
inline constexpr const char* kNvccFile = "bin/nvcc";
inline constexpr const char* kNvccProfileFile = "bin/nvcc.profile";
inline constexpr const char* kCiccFile = "nvvm/bin/cicc";
inline constexpr const char* kTileirasFile = "bin/tileiras";
// Only beside tileiras, which loads it.
inline constexpr const char* kNvvmFile = "lib/libnvvm.so.4";
// Only a companion has these: GCC's front end, its libraries, its arguments on one line each, and
// its include folders, numbered from 0 in the order of their search.
inline constexpr const char* kCc1plusFile = "host/cc1plus";
inline constexpr const char* kHostLibraryFolder = "host/lib/";
inline constexpr const char* kHostArgumentsFile = "host/arguments";
inline constexpr const char* kHostHeaderFolder = "include/@host/";

struct ToolchainFile {
  // Where it is on this machine, with links resolved.
  std::string path;
  Digest digest;
  // FileStamp() when the digest was taken.
  std::string stamp;
};

// Keyed by a name that is the same on every machine, such as "include/cuda.h".
using ToolchainFiles = std::map<std::string, ToolchainFile>;

Digest DigestOfToolchain(const ToolchainFiles& files);

// A set of CUDA files that is identified by its content. Thread-safe.
//
// Its record is FOLDER/toolchain.json: `format_version` (1), `version`, `ptx_version`, `targets`,
// `banners`, `digest`, and `files`, which maps each name to [path, digest, stamp]. A relative path
// starts from FOLDER. The folder's name is the toolchain's.
class Toolchain {
 public:
  struct Description {
    ToolchainId id;
    std::vector<Target> targets;
    // The newest that its ptxas takes: 90 for 9.0.
    int ptx_version = 0;
    ToolchainFiles files;
    // What "ptxas" and "nvcc" print for --version.
    std::map<std::string, std::string> banners;
  };

  enum class Check : uint8_t {
    kProgramsIfTouched,  // All but the headers, where the stamp has changed.
    kAllIfTouched,
    kAll,  // Reads every byte.
  };

  static std::string RecordPath(const std::string& folder);
  static absl::Status Save(const Description& description, const std::string& folder);
  static absl::StatusOr<std::shared_ptr<const Toolchain>> Load(const std::string& folder);

  const ToolchainId& id() const { return description_.id; }
  const std::string& folder() const { return folder_; }
  const std::vector<Target>& targets() const { return description_.targets; }
  int ptx_version() const { return description_.ptx_version; }
  const ToolchainFiles& files() const { return description_.files; }
  const Description& description() const { return description_; }

  // The file with one of the roles above, or a Rejected status that says the toolchain lacks it.
  absl::StatusOr<std::string> PathOf(absl::string_view role) const;
  // The optional tools that it does not have.
  std::vector<std::string> Lacks() const;
  std::map<std::string, Tool> Tools() const;

  // FailedPrecondition, naming the file, unless the content is what was recorded.
  absl::StatusOr<std::string> Read(const std::string& name) const;
  absl::Status Verify(Check check) const;

  // Changes whenever a program or library is written to, even with the same bytes.
  std::string ProgramStamps() const;

 private:
  Toolchain(Description description, std::string folder);

  const Description description_;
  const std::string folder_;
  // The paths of all but the headers.
  std::vector<std::string> programs_;
  mutable Mutex mutex_;
  // Of files that were touched and found unchanged.
  mutable std::map<std::string, std::string> newer_stamps_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
