#pragma once

#include <optional>
#include <string>

#include "cubinet/artifact.h"
#include "proto/catalog.h"

namespace cubinet {

// Results on the client's disk. Any number of processes may share it: a file appears whole by a
// rename, there are no locks, and every read is verified. What is damaged reads as absent. A write
// that fails is forgotten, since the caller still holds the result.
//
// Format 1 is CACHE_DIR/client/v1/KIND/XX/KEY, where KEY is in hexadecimal and XX starts it. Each
// file is Seal(KEY, payload), and by KIND:
//   results   request digest -> cubinet.v1.Result, with its content
//   origins   content digest -> the digest, in hexadecimal, of a request that gave it
//   catalogs  digest of a server's address -> seconds since 1970, a newline, ListToolchainsResponse
class ClientCache {
 public:
  struct AgedCatalog {
    Catalog catalog;
    bool expired = false;
  };

  explicit ClientCache(const std::string& cache_dir);

  std::optional<Result> GetResult(const Digest& key) const;
  // `result` has an artifact.
  void PutResult(const Result& result) const;
  // All that is known about content that was compiled here.
  std::optional<Artifact> FindByContent(const Digest& digest) const;

  std::optional<AgedCatalog> GetCatalog(const Digest& server) const;
  void PutCatalog(const Digest& server, const Catalog& catalog) const;

 private:
  std::string PathOf(absl::string_view kind, const Digest& key) const;
  std::optional<std::string> Get(absl::string_view kind, const Digest& key) const;
  void Put(absl::string_view kind, const Digest& key, absl::string_view payload) const;

  const std::string root_;
};

}  // namespace cubinet
