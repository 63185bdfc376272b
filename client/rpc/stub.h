#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/rpc/server_address.h"
#include "core/request/catalog.h"
#include "core/types/entry_name.h"
#include "core/types/release.h"
#include "cubinet/client.h"
#include "cubinet/v1/plan.pb.h"
#include "proto/explanation.h"

namespace cubinet {

// One gRPC connection, and one attempt at each call, in native types. Each has a deadline.
// Thread-safe.
class Stub {
 public:
  // `settings` must outlive this.
  Stub(ServerAddress address, const ClientSettings& settings);
  ~Stub();

  absl::StatusOr<Catalog> ListToolchains(bool identify_llvm);
  absl::StatusOr<ServerStats> GetStats();
  absl::StatusOr<uint64_t> Scrub();
  absl::StatusOr<std::string> Backup(const std::string& name);

  // An artifact's content is not verified, and is empty if it is large.
  absl::StatusOr<Result> Compile(const Request& request, const Digest& route, bool rebuild);
  absl::StatusOr<Result> Lookup(const Request& request, const Digest& route);

  absl::StatusOr<v1::RunPlanResponse> RunPlan(const v1::RunPlanRequest& request,
                                              const Digest& route);

  absl::StatusOr<Explanation> Explain(const Request& request, const Digest& route);
  absl::StatusOr<Request> GetRequest(const Digest& key);

  absl::Status Pin(const Release& release, const std::vector<Digest>& code);
  absl::Status Unpin(const ReleaseName& name);
  absl::Status PutEntry(const OpaqueName& name, const File& content);
  absl::StatusOr<Digest> GetEntry(const OpaqueName& name);
  absl::StatusOr<std::vector<EntryInfo>> ListEntries(const EntryFilter& filter);
  absl::Status RemoveEntry(const OpaqueName& name);
  absl::StatusOr<uint64_t> RemoveEntries(const EntryFilter& filter);
  absl::StatusOr<std::vector<Release>> ListReleases(const std::optional<ReleaseName>& only);

  absl::StatusOr<bool> HasContent(const Digest& digest, const Digest& route);
  // Those that have their content and that the server lacks; with `all`, also those that it has.
  absl::Status Upload(const std::vector<File>& offered, const Digest& route, bool all);

  // Appends what `content` lacks. Unavailable if that stalls midway, and DeadlineExceeded if it
  // never starts.
  absl::Status Fetch(const Digest& digest, const Digest& route, std::string& content);

 private:
  struct Calls;

  const ServerAddress address_;
  const std::unique_ptr<Calls> calls_;
};

}  // namespace cubinet
