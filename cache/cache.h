#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/bucket.h"
#include "cache/pins.h"
#include "cache/store.h"

namespace cubinet {

struct CacheSettings {
  std::string data_dir;
  uint64_t max_bytes = uint64_t{20} << 30;
  // s3://BUCKET/PREFIX; empty for a node that stands alone.
  std::string bucket;
  // Holds the secrets that authenticate the bucket's records, one on each line.
  std::string bucket_key_file;
  // For reading and unpacking large content.
  uint64_t reading_bytes = uint64_t{256} << 20;
};

// All that a server keeps, as one: its store, behind that a fleet's bucket, and the pinned
// releases. Writes go to both tiers, and what the bucket gives is kept in the store. Thread-safe.
class Cache {
 public:
  static absl::StatusOr<std::unique_ptr<Cache>> Open(const CacheSettings& settings);

  std::optional<std::string> GetRecord(const Digest& key, bool* from_bucket = nullptr);
  // For records that another node may have replaced: in a fleet, only the bucket answers these two.
  std::optional<std::string> GetLatestRecord(const Digest& key);
  absl::StatusOr<std::vector<Digest>> RecordKeys(const std::string& hex_start);
  void PutRecord(const Digest& key, absl::string_view record);
  // For a record that only helps to find others: see Bucket::SendHint.
  void PutHint(const Digest& key, absl::string_view record);
  std::optional<std::string> GetContent(const Digest& digest);
  void PutContent(const Digest& digest, absl::string_view content);
  std::vector<Digest> Missing(std::vector<Digest> digests);
  // Waits, for a short time at most, until other nodes can see what was put so far. False if they
  // cannot.
  bool Share();
  // The same, and also for what an outage of the bucket has left over.
  void ShareAll(std::chrono::seconds limit);
  bool BucketFails() const { return bucket_ != nullptr && !bucket_->Problem().empty(); }

  // By these the nodes of a fleet know each other: one for each bucket key, and none without.
  std::vector<std::string> NodeTokens() const;

  Store& store() { return *store_; }
  Pins& pins() { return *pins_; }

  // Verifies the store and the pinned releases, and mends what it can. `go_on` is asked after each
  // entry.
  void Scrub(const std::function<bool()>& go_on);
  // See backup.h.
  absl::Status Backup(const std::string& folder);

  std::vector<std::string> Problems() const;
  std::map<std::string, uint64_t> Counters() const;

 private:
  explicit Cache(const CacheSettings& settings)
      : data_dir_(settings.data_dir), reading_(settings.reading_bytes) {}

  const std::string data_dir_;
  MemoryBudget reading_;
  std::atomic<uint64_t> pinned_bytes_ = 0;
  std::unique_ptr<Store> store_;
  // The bucket, or else the data folder.
  std::unique_ptr<VerifiedObjects> objects_;
  std::unique_ptr<Bucket> bucket_;
  std::unique_ptr<Pins> pins_;
};

}  // namespace cubinet
