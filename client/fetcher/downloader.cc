#include "client/fetcher/downloader.h"

#include "absl/strings/str_join.h"
#include "client/bundle/code_cache.h"
#include "client/bundle/reader.h"
#include "client/disk_cache/download_turn.h"
#include "client/mirror/files.h"
#include "core/base/environment.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// Of the reasons for one failure, that which says most about the remedy gives the status. A place
// that cannot be reached says less than one that has answered with an error.
int Rank(absl::StatusCode code) {
  if (code == absl::StatusCode::kNotFound) return 0;
  return code == absl::StatusCode::kUnavailable ? 1 : 2;
}

}  // namespace

Downloader::Downloader(Session& session, const std::string& mirrors, std::chrono::seconds pause)
    : session_(session),
      mirrors_(Mirror::ParseList(mirrors.empty() ? MirrorFromEnvironment() : mirrors,
                                 {.silence = session.settings().idle_timeout,
                                  .download = session.settings().timeout,
                                  .pause = pause})) {}

absl::StatusOr<std::string> Downloader::FromFirstPlace(const std::string& path,
                                                       const Unpack& unpack,
                                                       const Attempt& ask_server) {
  CUBINET_RETURN_IF_ERROR(status());
  if (!has_mirrors()) return ask_server();
  if (session_.settings().offline)
    return absl::UnavailableError("CUBINET_OFFLINE forbids asking a mirror");
  absl::StatusCode code = absl::StatusCode::kNotFound;
  std::vector<std::string> reasons;
  const auto note = [&](const absl::Status& reason) {
    if (Rank(reason.code()) > Rank(code)) code = reason.code();
    reasons.emplace_back(reason.message());
  };
  for (const std::unique_ptr<Mirror>& mirror : *mirrors_) {
    absl::StatusOr<std::string> found = mirror->Download(path);
    if (found.ok()) found = unpack(*found);
    if (found.ok()) return found;
    note(WithContext(found.status(), "the mirror " + mirror->ShownName()));
  }
  if (!session_.settings().server.empty()) {
    absl::StatusOr<std::string> found = ask_server();
    if (found.ok()) return found;
    note(found.status());
  }
  return absl::Status(code, absl::StrJoin(reasons, "\n  "));
}

absl::StatusOr<std::string> Downloader::CodeFromServer(const Digest& digest, const Digest& key) {
  absl::StatusOr<std::string> code = session_.server().Fetch(digest, key);
  if (!absl::IsNotFound(code.status())) return code;
  return absl::NotFoundError(session_.server().Name() + " does not have it");
}

absl::StatusOr<std::string> Downloader::Code(const Digest& digest, const Digest& key) {
  const std::string& cache_dir = session_.settings().cache_dir;
  if (auto code = ReadCachedCode(cache_dir, digest); code.ok()) return code;
  const DownloadTurn turn(cache_dir, digest);
  if (auto code = ReadCachedCode(cache_dir, digest); code.ok()) return code;

  absl::StatusOr<std::string> code = FromFirstPlace(
      MirrorPathOf(digest),
      [&](const std::string& file) { return CodeFromMirrorFile(digest, file); },
      [&] { return CodeFromServer(digest, key); });
  if (code.ok()) session_.cache().PutCode(digest, *code);
  return code;
}

std::string Downloader::Origin() const {
  std::string origin = session_.settings().server;
  if (!has_mirrors()) return origin;
  for (const std::unique_ptr<Mirror>& mirror : *mirrors_)
    absl::StrAppend(&origin, ",", mirror->name());
  return origin;
}

absl::StatusOr<std::string> Downloader::CachedIndex(const ReleaseName& name) const {
  const ClientSettings& settings = session_.settings();
  const std::string origin = Origin();
  return ReadCachedRelease(settings.cache_dir,
                           settings.offline && origin.empty() ? kAnyServer : origin, name);
}

absl::StatusOr<std::string> Downloader::IndexFromServer(const ReleaseName& name) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> found, session_.server().ListReleases(name));
  if (found.empty()) {
    return absl::NotFoundError(session_.server().Name() +
                               " has no such release; `cubinet pin --list` shows those that it "
                               "has, and one from a mirror needs CUBINET_MIRROR");
  }
  const Digest& digest = found[0].index;
  absl::StatusOr<std::string> cached = ReadCachedCode(session_.settings().cache_dir, digest);
  return cached.ok() ? cached : CodeFromServer(digest, digest);
}

absl::StatusOr<std::string> Downloader::Index(const ReleaseName& name, bool refresh,
                                              const std::vector<PublicKey>& trusted) {
  const auto checked = [&](absl::StatusOr<std::string> index) -> absl::StatusOr<std::string> {
    if (!index.ok() || trusted.empty()) return index;
    CUBINET_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::View(*index, "its index"));
    CUBINET_RETURN_IF_ERROR(bundle.CheckSignedBy(trusted, name.Text()));
    return index;
  };
  const ClientSettings& settings = session_.settings();
  const bool cache_answers = !refresh || settings.offline;
  if (cache_answers) {
    absl::StatusOr<std::string> index = checked(CachedIndex(name));
    if (index.ok() || (settings.offline && absl::IsUnauthenticated(index.status()))) return index;
  }
  const DownloadTurn turn(settings.cache_dir, CachedReleaseKey(Origin(), name));
  if (cache_answers) {
    if (auto index = checked(CachedIndex(name)); index.ok()) return index;
  }
  absl::StatusOr<std::string> index = FromFirstPlace(
      MirrorPathOf(name),
      [&](const std::string& file) { return checked(IndexFromMirrorFile(name, file)); },
      [&] { return checked(IndexFromServer(name)); });
  if (index.ok()) session_.cache().PutRelease(Origin(), name, *index);
  return index;
}

absl::StatusOr<std::string> Downloader::IndexForLoader(const std::string& release, bool refresh,
                                                       const std::string& trusted_keys) {
  CUBINET_ASSIGN_OR_RETURN(const ReleaseName name, ReleaseName::Parse(release));
  if (trusted_keys.empty()) return Index(name, refresh, {});
  CUBINET_ASSIGN_OR_RETURN(const std::vector<PublicKey> trusted, ParsePublicKeys(trusted_keys));
  return Index(name, refresh, trusted);
}

}  // namespace cubinet
