#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/request/catalog.h"
#include "core/types/release.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Results on the client's disk. Any number of processes may share it: a file appears whole by a
// rename, nobody needs a lock, and every read is verified. What is damaged reads as absent. A write
// that fails is forgotten, since the caller still holds the result.
//
// Format 1 is CACHE_DIR/client/v1/KIND/XX/KEY, where KEY is a digest in hexadecimal and XX starts
// it.
//   code      content digest -> the content
//   locks     what is being downloaded -> an empty file, held with flock
// The other files are Seal(KEY, payload):
//   results   request digest -> cubinet.v1.Result, without its content
//   origins   content digest -> the digest, in hexadecimal, of a request that gave it
//   catalogs  digest of a server's address -> seconds since 1970, a newline, ListToolchainsResponse
//   releases  CachedReleaseKey -> the digest, in hexadecimal, of its index, which is in `code`
//   outages   digest of a server's address -> when it last failed, in milliseconds since 1970
//   tools     digest of a host's name and a program's FileStamp -> its digest, in hexadecimal
//   trees     digest of a task's files -> what source_tree_stamps.cc describes
//   commands  digest of an nvcc command line -> cubinet.stored.PlannedCommand
//   plans     digest of its plan -> cubinet.stored.PlanResult
//   calls     CallKey -> the key, in hexadecimal, of its result
//   entries   OpaqueName::RecordKey -> the entry's content
// Only `cubinet prefetch` writes the last two.
// Beside the kinds, the file `written` has a byte for each 4 KiB written since the last eviction.
class ClientCache {
 public:
  using Clock = std::chrono::system_clock;

  struct AgedCatalog {
    Catalog catalog;
    bool expired = false;
  };

  // With `max_bytes` of 0, its writes evict nothing.
  explicit ClientCache(std::string cache_dir, uint64_t max_bytes = 0)
      : cache_dir_(std::move(cache_dir)), max_bytes_(max_bytes) {}

  const std::string& directory() const { return cache_dir_; }

  // See core/base/private_folder.h. Every write creates it if need be.
  absl::Status Create() const;
  void CloseToOthers() const;
  absl::Status Share() const;

  std::optional<Result> GetResult(const Digest& key) const;
  // `result` has an artifact.
  void PutResult(const Result& result) const;
  // Lets FindByContent give all that is known about that result's content.
  void PutOrigin(const Result& result) const;
  std::optional<Artifact> FindByContent(const Digest& digest) const;

  // `digest` is that of `code`.
  void PutCode(const Digest& digest, absl::string_view code) const;

  void PutRelease(const std::string& server, const ReleaseName& name,
                  absl::string_view index) const;

  std::optional<Clock::time_point> GetOutage(const Digest& server) const;
  void PutOutage(const Digest& server, Clock::time_point when) const;

  std::optional<Digest> GetToolDigest(const Digest& stamp) const;
  void PutToolDigest(const Digest& stamp, const Digest& content) const;

  std::optional<std::string> GetTree(const Digest& key) const { return Get("trees", key); }
  void PutTree(const Digest& key, absl::string_view text) const { Put("trees", key, text); }

  std::optional<std::string> GetCommand(const Digest& key) const { return Get("commands", key); }
  void PutCommand(const Digest& key, absl::string_view bytes) const { Put("commands", key, bytes); }
  std::optional<std::string> GetPlan(const Digest& key) const { return Get("plans", key); }
  void PutPlan(const Digest& key, absl::string_view bytes) const { Put("plans", key, bytes); }

  std::optional<Result> GetCall(const Digest& key) const;
  void PutCall(const Digest& key, const Result& result) const;
  std::optional<std::string> GetEntry(const Digest& key) const { return Get("entries", key); }
  void PutEntry(const Digest& key, absl::string_view bytes) const { Put("entries", key, bytes); }

  std::optional<AgedCatalog> GetCatalog(const Digest& server) const;
  void PutCatalog(const Digest& server, const Catalog& catalog) const;

 private:
  void Write(absl::string_view kind, const Digest& key, absl::string_view bytes) const;
  std::optional<std::string> Get(absl::string_view kind, const Digest& key) const;
  void Put(absl::string_view kind, const Digest& key, absl::string_view payload) const;

  const std::string cache_dir_;
  const uint64_t max_bytes_;
};

}  // namespace cubinet
