#pragma once

// Reads a record as a manifest. client/session/recorder.h writes it, and gives its format.

#include "client/manifest/manifest.h"
#include "client/session/recorder.h"
#include "client/sources/source_cache.h"

namespace cubinet {

// Adds one kernel for all requests in the folder `manifest.path` that differ only in their targets.
absl::Status ReadRecord(const ManifestOverrides& overrides, Manifest& manifest);

// With the content of its files, verified.
absl::StatusOr<StoredRequest> ReadRecordedRequest(const std::string& folder,
                                                  const std::string& path, SourceCache& cache);
absl::StatusOr<OpaqueName> ReadRecordedEntry(const std::string& path);

struct RecordedFiles {
  // With the content of its files, verified.
  absl::StatusOr<Request> RequestFor(const Task& task, SourceCache& cache) const;

  std::string folder;
  std::string request_path;
  Digest source_digest;
};

}  // namespace cubinet
