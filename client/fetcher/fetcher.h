#pragma once

#include <string>

#include "client/bundle/choose.h"
#include "client/fetcher/downloader.h"
#include "client/manifest/manifest.h"
#include "client/session/session.h"
#include "cubinet/fetcher.h"

namespace cubinet {

// Gets code from the client cache, a mirror or the server, and leaves it in that cache. An error
// has a line for each place that was tried. Thread-safe.
class Fetcher {
 public:
  Fetcher(const FetcherSettings& settings, Manifest manifest)
      : session_(settings.client, {.pause = settings.pause}),
        downloader_(session_, settings.mirror, settings.pause),
        manifest_(std::move(manifest)),
        allow_compile_(settings.allow_compile) {}

  // One of the manifest's kernels, for one of its targets. Without `refresh`, the cache may answer
  // for a toolchain that the server has since replaced under its name.
  Result FetchResult(const ManifestKernel& kernel, const std::string& target, bool refresh);
  // For the best of its targets with which the entry `id`, or else every entry, runs on the device.
  absl::StatusOr<std::vector<Entry>> FetchEntries(ManifestKernel kernel, absl::string_view id,
                                                  const Device& device, bool allow_ptx,
                                                  bool refresh);
  // A bundle with the manifest's kernel of that id.
  absl::StatusOr<std::string> FetchBundle(absl::string_view id, const Device& device,
                                          bool allow_ptx);

  const Manifest& manifest() const { return manifest_; }
  Downloader& downloader() { return downloader_; }
  Session& session() { return session_; }

 private:
  Session session_;
  Downloader downloader_;
  const Manifest manifest_;
  const bool allow_compile_;
};

}  // namespace cubinet
