#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "client/disk_cache/client_cache.h"
#include "client/rpc/retrying_stub.h"
#include "client/session/recorder.h"
#include "client/session/toolchain_resolver.h"
#include "client/sources/source_cache.h"
#include "cubinet/client.h"

namespace cubinet {

// How far a request may go for its result. One that stops short of it gives NotFound.
enum class LookupDepth : uint8_t {
  kClientCache,
  kServerCache,
  kCompiler,
  // To the compiler, past every cache.
  kRebuild,
};

struct SessionUse {
  // The session is one build: each file is read once, and a toolchain's name keeps its first
  // meaning, so that all kernels see the same.
  bool is_build = false;
  // RetryingStub's.
  std::chrono::seconds pause{0};
};

// Takes a request to its result: key, client cache, server. It also holds what all requests of one
// program share. tasks.h makes requests of local files. Thread-safe.
class Session {
 public:
  explicit Session(ClientSettings settings, SessionUse use = {});

  // For a per-user server that has no toolchain, it first installs the default one.
  Result Compile(const Request& request, LookupDepth depth = LookupDepth::kCompiler);
  // Looks in the client cache alone, like kClientCache, but asks the server what the toolchain's
  // name means if that is due. For CUDA C++ and PTX.
  absl::StatusOr<Result> FindCurrent(Request request);
  // With the session's toolchain, if it names none.
  absl::StatusOr<Request> Normalized(Request request) const;

  const ClientSettings& settings() const { return settings_; }
  const ClientCache& cache() const { return cache_; }
  RetryingStub& server() { return server_; }
  ToolchainResolver& toolchains() { return toolchains_; }
  Recorder& recorder() { return recorder_; }

  bool is_build() const { return build_sources_ != nullptr; }
  // In a build always the same. Otherwise a new one, since files change between compiles.
  std::shared_ptr<SourceCache> Sources() const;

 private:
  Result CompileInTime(const Request& request, LookupDepth depth);
  // From here on requests are normalized. An error is a failure of the call.
  absl::StatusOr<Result> CompileNormalized(const Request& request, LookupDepth depth);
  absl::StatusOr<Result> CompileWith(const Catalog& catalog, const Request& request,
                                     LookupDepth depth);
  // From here on the request names its toolchain by digest.
  absl::StatusOr<Result> FindOrAsk(const Request& request, const Digest& key, LookupDepth depth);
  absl::StatusOr<Result> Ask(const Request& request, const Digest& key, LookupDepth depth);

  const ClientSettings settings_;
  const ClientCache cache_;
  RetryingStub server_;
  ToolchainResolver toolchains_;
  Recorder recorder_;
  const std::shared_ptr<SourceCache> build_sources_;
  std::once_flag first_toolchain_tried_;
  absl::Status first_toolchain_;
};

}  // namespace cubinet
