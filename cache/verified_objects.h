#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "cache/object_store.h"
#include "core/base/memory_budget.h"
#include "cubinet/digest.h"

namespace cubinet {

// Objects that are compressed, and verified as they are read: DataLoss for one that is damaged or
// forged. Content is zstd(content). A record is HMAC-SHA-256(secret, name, NUL, frame), then frame
// = zstd(record). Thread-safe.
class VerifiedObjects {
 public:
  // It writes with the first secret, and reads with any. With an empty one it finds damage only.
  // Large objects take turns in `reading`, which must outlive this.
  VerifiedObjects(std::unique_ptr<ObjectStore> objects, std::vector<std::string> secrets,
                  MemoryBudget& reading)
      : objects_(std::move(objects)), secrets_(std::move(secrets)), reading_(reading) {}

  absl::StatusOr<std::string> GetRecord(const std::string& name, bool* has_old_secret = nullptr);
  absl::Status PutRecord(const std::string& name, absl::string_view record);

  // As `folder`/XX/DIGEST, where XX starts the digest.
  static std::string NameOf(absl::string_view folder, const Digest& digest);
  absl::StatusOr<std::string> GetContent(absl::string_view folder, const Digest& digest);
  absl::Status PutContent(absl::string_view folder, const Digest& digest,
                          absl::string_view content);

  // For each secret, a word that only its holders can make. No record has the name `purpose`.
  std::vector<std::string> TokensFor(const std::string& purpose) const;

  ObjectStore& unverified() { return *objects_; }
  uint64_t damaged() const { return damaged_; }

 private:
  absl::Status Damaged(const std::string& name);
  absl::StatusOr<std::string> Read(const std::string& name, MemoryBudget::Lease& lease);

  const std::unique_ptr<ObjectStore> objects_;
  const std::vector<std::string> secrets_;
  MemoryBudget& reading_;
  std::atomic<uint64_t> damaged_ = 0;
};

}  // namespace cubinet
