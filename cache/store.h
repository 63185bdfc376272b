#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <thread>
#include <unordered_set>

#include "core/base/fd.h"
#include "cache/database.h"
#include "cubinet/digest.h"

namespace cubinet {

// A node's own cache: records by key, and content by its digest. Everything is verified as it is
// read; what is damaged reads as absent. Thread-safe.
//
// Writes cannot fail. While the disk refuses them they are held in memory, up to a bound, and
// stored once it can. A thread of its own does that, and evicts and repairs.
//
// The size limit is spread over 20 generations. Past it the oldest is dropped, once what was used
// since it was filled has been copied to the newest. A generation with damage goes the same way,
// but all that can be read of it is kept.
//
// On disk, format 1:
//   FORMAT   the text "cubinet-store 1"
//   lock     held by the one process that has the store open
//   pins/    see pins.h
//   db/      RocksDB, with a column family named by its number for each generation. A key is a
//            letter and a raw digest:
//     r KEY      Seal(KEY, zstd(record))
//     c DIGEST   zstd(content)
//     s DIGEST   the content's size in decimal; answers HasContent() without reading it
//     u DIGEST   "1": that record or content of an older generation was used during this one
class Store {
 public:
  // Refuses a folder that is in use, has a newer format or is not ours, and leaves it untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& directory,
                                                     uint64_t max_bytes);
  // Whether this version can read that folder.
  static absl::Status CheckFormat(const std::string& directory);
  ~Store();

  std::optional<std::string> GetRecord(const Digest& key);
  void PutRecord(const Digest& key, absl::string_view record);
  // Those that begin with these bytes.
  std::vector<Digest> RecordKeys(const std::string& start);

  // Not verified: GetContent() may still find it damaged.
  bool HasContent(const Digest& digest);
  // 0 if it is not there.
  uint64_t ContentSize(const Digest& digest);
  std::optional<std::string> GetContent(const Digest& digest);
  // `digest` is that of `content`.
  void PutContent(const Digest& digest, absl::string_view content);

  // Leaves so much of the limit to pinned releases, though never more than three quarters.
  void Reserve(uint64_t bytes) { reserved_bytes_ = bytes; }

  // Verifies all entries, for as long as `go_on` says so after each few. It does not count as their
  // use.
  void Scrub(const std::function<bool()>& go_on);
  // Makes `directory` a data folder with the cache as it is now.
  absl::Status CopyTo(const std::string& directory);
  // Waits until all that is due has been recovered, repaired and evicted.
  void Settle();

  // Why writes do not reach the disk; empty while they do.
  std::string Problem() const;
  uint64_t damaged_entries() const { return damaged_entries_; }
  uint64_t evicted_bytes() const { return evicted_bytes_; }
  uint64_t disk_bytes() const { return disk_bytes_; }
  uint64_t max_bytes() const { return max_bytes_; }

 private:
  using Changes = std::vector<Database::Change>;
  enum Kind : char { kRecord = 'r', kContent = 'c', kSize = 's', kUsed = 'u' };

  Store(std::string directory, Fd lock, uint64_t max_bytes);

  static std::string KeyOf(Kind kind, const Digest& digest);
  static uint64_t SizeOf(const Changes& changes);
  // With `counts`, that is a use of it.
  absl::StatusOr<std::string> Read(Kind kind, const Digest& key, bool counts);
  std::optional<std::string> ReadVerified(Kind kind, const Digest& key, bool counts);
  void NoteUse(const Digest& key);
  void Write(Changes changes);
  // Waits while eviction lags behind.
  void Add(Changes changes);

  // store_upkeep.cc
  absl::Status Reopen();
  void KeepUp();
  void Recover();
  absl::Status RepairAndEvict();
  absl::Status StartGeneration();
  absl::Status Retire(Database::Generation generation, bool keep_all);

  const std::string directory_;
  const Fd lock_;
  const uint64_t max_bytes_;
  const uint64_t generation_bytes_;
  std::atomic<uint64_t> reserved_bytes_ = 0;
  std::atomic<uint64_t> damaged_entries_ = 0;
  std::atomic<uint64_t> evicted_bytes_ = 0;
  std::atomic<uint64_t> disk_bytes_ = 0;

  // Held exclusively only to replace the database, which is null if it cannot even be read.
  std::shared_mutex database_mutex_;
  std::unique_ptr<Database> database_;

  mutable std::mutex mutex_;
  absl::Status problem_;
  // Oldest first, and the newest value of each key.
  std::deque<Changes> held_;
  std::map<std::string, const std::string*> held_values_;
  uint64_t held_bytes_ = 0;
  // The start of each digest whose use is noted in the newest generation.
  std::unordered_set<uint64_t> used_;

  // Written since the start of the last round of upkeep that has ended.
  uint64_t unchecked_bytes_ = 0;
  uint64_t rounds_ = 0;
  uint64_t rounds_wanted_ = 1;
  std::atomic<bool> closing_ = false;
  std::condition_variable upkeep_changed_;
  std::thread upkeep_;
};

}  // namespace cubinet
