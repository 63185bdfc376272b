#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// Whole values under names like paths: files in a folder, or objects in a bucket. What it gives is
// not to be trusted. NotFound means just that, and any other error that it cannot say. Thread-safe.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  // OutOfRange if it has more than `limit` bytes.
  virtual absl::StatusOr<std::string> Get(const std::string& name, uint64_t limit) = 0;
  virtual absl::Status Has(const std::string& name) = 0;
  virtual absl::Status Put(const std::string& name, absl::string_view bytes) = 0;
  virtual absl::Status Delete(const std::string& name) = 0;
  // The names below `folder` that begin with `start`, without the folder.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& folder,
                                                        const std::string& start) = 0;
  // Makes all writes so far survive a power cut.
  virtual absl::Status Sync() = 0;
};

std::unique_ptr<ObjectStore> FolderObjects(std::string root);

// `url` is s3://BUCKET or s3://BUCKET/PREFIX. The standard AWS variables and files give the rest.
absl::StatusOr<std::unique_ptr<ObjectStore>> S3Objects(const std::string& url);

// Whether an Unavailable only says that the bucket, which works, wants fewer calls for that name.
bool IsThrottled(const absl::Status& status);

}  // namespace cubinet
