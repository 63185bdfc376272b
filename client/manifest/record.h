#pragma once

// A record is a folder of the requests that clients made, with all their inputs. Any number of
// processes may add to one, and copying several into one folder joins them. Every file is named by
// a digest:
//   requests/KERNEL-TARGETS   a cubinet.stored.StoredRequest, which has the format's version
//   files/DIGEST              an input, or a list of headers

#include "client/manifest/manifest.h"
#include "client/sources/source_cache.h"
#include "proto/stored_request.h"

namespace cubinet {

inline std::vector<std::string> RecordParts() { return {"requests", "files"}; }

// Passes over a request whose output is no kernel to launch.
absl::Status AddToRecord(const std::string& folder, StoredRequest stored);

// Adds one kernel for all requests in the folder `manifest.path` that differ only in their targets.
absl::Status ReadRecord(const ManifestOverrides& overrides, Manifest& manifest);

struct RecordedFiles {
  // With the content of its files, verified.
  absl::StatusOr<Request> RequestFor(const Task& task, SourceCache& cache) const;

  std::string folder;
  std::string request_path;
  Digest source_digest;
};

}  // namespace cubinet
