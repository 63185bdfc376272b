#pragma once

#include <functional>
#include <string>

#include "client/bundle/signature.h"
#include "client/mirror/mirror.h"
#include "client/session/session.h"

namespace cubinet {

// Gets finished code and releases into the client cache: from the mirrors, in their order, and then
// from the server. With mirrors, only a server that is named is asked. An error has a line for each
// place that was tried. Thread-safe.
class Downloader {
 public:
  // `mirrors` and `pause` are as in FetcherSettings. `session` must outlive this.
  Downloader(Session& session, const std::string& mirrors, std::chrono::seconds pause);

  // InvalidArgument if the list of mirrors is malformed. Every download then fails so.
  const absl::Status& status() const { return mirrors_.status(); }
  bool has_mirrors() const { return mirrors_.ok() && !mirrors_->empty(); }

  // `key` is that of the request that made it.
  absl::StatusOr<std::string> Code(const Digest& digest, const Digest& key);
  // With `refresh`, the client cache does not answer unless the session is offline. If there are
  // `trusted` keys, an index that none of them has signed is passed over, and not cached.
  absl::StatusOr<std::string> Index(const ReleaseName& name, bool refresh,
                                    const std::vector<PublicKey>& trusted);
  // The same, for the texts of a cubinet_fetch.
  absl::StatusOr<std::string> IndexForLoader(const std::string& release, bool refresh,
                                             const std::string& trusted_keys);

 private:
  using Attempt = std::function<absl::StatusOr<std::string>()>;
  using Unpack = std::function<absl::StatusOr<std::string>(const std::string& file)>;

  absl::StatusOr<std::string> FromFirstPlace(const std::string& path, const Unpack& unpack,
                                             const Attempt& ask_server);
  absl::StatusOr<std::string> CodeFromServer(const Digest& digest, const Digest& key);
  absl::StatusOr<std::string> IndexFromServer(const ReleaseName& name);
  absl::StatusOr<std::string> CachedIndex(const ReleaseName& name) const;
  // Under which releases are cached, since a name may mean other things elsewhere.
  std::string Origin() const;

  Session& session_;
  const absl::StatusOr<std::vector<std::unique_ptr<Mirror>>> mirrors_;
};

}  // namespace cubinet
