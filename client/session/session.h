#pragma once

#include "client/disk_cache/client_cache.h"
#include "client/rpc/retrying_stub.h"
#include "client/manifest/manifest.h"
#include "client/sources/source_cache.h"
#include "cubinet/client.h"

namespace cubinet {

// How far a request may go. One that stops short gives NotFound. kRebuild passes every cache.
// kCurrentClientCache first asks the server what a toolchain's name means, if that is due.
enum class Reach : uint8_t { kClientCache, kCurrentClientCache, kServerCache, kCompiler, kRebuild };

struct TaskContext {
  // The kernel that the task was made of, if any.
  const ManifestKernel* kernel = nullptr;
  // Gets the local paths of the task's sources and headers.
  std::set<std::string>* files_read = nullptr;
};

// A request's way through the client: key, client cache, server. Thread-safe.
class Session {
 public:
  // `pause` is RetryingStub's.
  explicit Session(ClientSettings settings, std::chrono::seconds pause = {})
      : settings_(WithCacheDirectory(std::move(settings))),
        cache_(settings_.cache_dir, settings_.cache_bytes),
        server_(settings_, pause) {
    cache_.CloseToOthers();
  }

  Result Compile(const Request& request, Reach reach = Reach::kCompiler);
  // These two also keep the record, if the settings ask for one. `target` is one of the kernel's.
  Result Compile(const Task& task, Reach reach = Reach::kCompiler, const TaskContext& context = {});
  Result Compile(const ManifestKernel& kernel, const std::string& target, Reach reach,
                 const std::string& reproducer = "");
  void Record(StoredRequest stored, const Result& result);

  absl::StatusOr<Explanation> Explain(const Task& task);
  absl::StatusOr<Digest> SourceDigest(const ManifestKernel& kernel);

  // From now on each file is read once, and a toolchain's name keeps its first meaning, as suits a
  // build. Call it before any other thread calls.
  SourceCache& KeepSources() { return *(sources_ = std::make_shared<SourceCache>()); }
  // At the end of such a build: a failure means that its kernels may have seen different files.
  absl::Status CheckSourcesUnchanged() const { return Sources()->CheckUnchanged(); }

  absl::StatusOr<ToolchainId> FindToolchain(const std::string& name);
  // From the client cache while that lasts, or the server does not answer.
  absl::StatusOr<Catalog> CurrentCatalog();

  const ClientSettings& settings() const { return settings_; }
  const ClientCache& cache() const { return cache_; }
  RetryingStub& server() { return server_; }

 private:
  static ClientSettings WithCacheDirectory(ClientSettings settings);
  // A hit in the client cache, found without reading the task's headers.
  std::optional<Result> Recall(const Task& task, SourceCache& sources, const TaskContext& context);
  absl::StatusOr<Result> CompileWith(const Catalog& catalog, Request request, Reach reach);
  absl::StatusOr<Result> Ask(const Request& request, const Digest& key, Reach reach);
  // What `name` has meant in this build; from now on that is `first`, if it has meant nothing yet.
  std::optional<ToolchainId> Held(const std::string& name, const ToolchainId* first);
  std::shared_ptr<SourceCache> Sources() const {
    return sources_ ? sources_ : std::make_shared<SourceCache>();
  }
  Result WithReproducer(Result result, const Request& request, const std::string& path);
  // Null unless one was good a moment ago.
  std::shared_ptr<const Catalog> RecentCatalog(bool with_llvm);
  // Under which the server's catalog is cached.
  Digest ServerKey(bool with_llvm) const;
  absl::StatusOr<Catalog> FetchCatalog(const Digest& server, bool with_llvm);
  std::optional<ClientCache::AgedCatalog> KnownCatalog(const Digest& server, bool with_llvm) const;

  const ClientSettings settings_;
  const ClientCache cache_;
  RetryingStub server_;
  std::shared_ptr<SourceCache> sources_;
  std::atomic<bool> warned_of_record_ = false;

  std::mutex recent_mutex_;
  std::map<std::string, ToolchainId> held_toolchains_;
  // Without and with LLVM.
  std::array<std::pair<std::chrono::steady_clock::time_point, std::shared_ptr<const Catalog>>, 2>
      recent_;
};

}  // namespace cubinet
