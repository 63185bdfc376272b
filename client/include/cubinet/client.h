#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cubinet/artifact.h"
#include "cubinet/request.h"

namespace cubinet {
class Session;
}

#pragma GCC visibility push(default)
namespace cubinet {

struct ClientSettings {
  // From the CUBINET_ variables.
  static ClientSettings FromEnvironment();

  // HOST:PORT, https://HOST:PORT or unix:PATH. Empty starts, or joins, the per-user server.
  std::string server;
  // Holds the client cache and the per-user server's data. Processes may share it. Empty is
  // CUBINET_CACHE_DIR, or the user's.
  std::string cache_dir;
  // Answers from the client cache alone.
  bool offline = false;
  // For requests that name none. Empty is the server's default.
  std::string toolchain;
  // A folder that gets each request for a kernel, with its inputs, for `cubinet build`.
  std::string record_dir;
  Priority priority = Priority::kNormal;
  // The deadline of one compile, with its time in the queue and all retries, or of one transfer.
  std::chrono::seconds timeout{3600};
  // How long the server may be silent in a look-up or a download. A download is then resumed.
  std::chrono::seconds idle_timeout{15};
  // Called on the compiling thread as each stage starts on the server.
  std::function<void(absl::string_view stage, absl::string_view target)> progress;
  // Past this, the client cache drops what was read least recently. 0 for no limit.
  uint64_t cache_bytes = uint64_t{10} << 30;
  // From `cubinet token`; or else a file with one, which is read for each new connection.
  std::string token;
  std::string token_file;
  // PEM files for https: the authorities to trust, by default the system's, and for mutual TLS the
  // client's certificate and key.
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
};

// A compile of files on this machine. Fields that Request also has mean the same.
struct Task {
  // Paths. Exactly one, unless `link` is set.
  std::vector<std::string> sources;
  // As TargetList::Parse takes them, e.g. "sm_80,sm_90a".
  std::string targets;
  // Paths.
  std::vector<std::string> include_dirs;
  std::vector<std::string> names;
  Options options;
  // Of the sources; by default their extensions decide.
  Format format = Format::kUnspecified;
  Format emit = Format::kUnspecified;
  std::string toolchain;
  bool link = false;
  // Where to write a file for `cubinet replay` if a compiler crashes or passes a limit.
  std::string reproducer;
};

// Compiles through the client cache and a server. Thread-safe. It connects only when the cache
// cannot answer; from then on, a child of fork() gets only what the cache has.
class Client {
 public:
  explicit Client(ClientSettings settings = ClientSettings::FromEnvironment());
  ~Client();

  // Collects the headers that the source may include. Diagnostics name files by their local paths.
  Result Compile(const Task& task);

  // For inputs that are in memory.
  Result Compile(const Request& request);

 private:
  std::unique_ptr<Session> session_;
};

// A compile's kernels under their names, with their metadata, as a runtime loader takes them. Gives
// the compile's own error if it failed.
absl::StatusOr<std::string> ToBundle(const Result& result);

}  // namespace cubinet
#pragma GCC visibility pop
