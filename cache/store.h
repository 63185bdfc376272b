#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_set>

#include "cache/database.h"
#include "core/base/fd.h"
#include "core/base/mutex.h"
#include "cubinet/digest.h"

namespace cubinet {

// A node's own cache: records by key, and content by its digest. Everything is verified as it is
// read; what is damaged reads as absent. Thread-safe.
//
// Writes cannot fail. While the disk refuses them they are held in memory, up to a bound, and
// stored once it can. A thread of its own does that, and evicts and repairs.
//
// The size limit is spread over 20 generations, and all writes go to the newest. Past the limit the
// oldest is dropped, after the entries that were used since it was filled have been copied to the
// newest. That approximates "least recently used", and a hit writes one small mark at most. A
// generation with damage is dropped in the same way, but all that can be read of it is copied.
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
  // The keys of the records, as far as they begin with these bytes.
  std::vector<Digest> RecordKeys(const std::string& start);

  // Counts as a use, but verifies nothing: GetContent() may still find the content damaged.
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
  // With `is_use`, the read protects the entry from the next eviction of its generation.
  absl::StatusOr<std::string> Read(Kind kind, const Digest& key, bool is_use);
  // Also deletes the entry if it is damaged.
  std::optional<std::string> ReadVerified(Kind kind, const Digest& key, bool is_use);
  void NoteUse(const Digest& key);
  // Writes to the database or, while that fails, to memory.
  void Write(Changes changes);
  void HoldInMemory(Changes changes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The same as Write(), but waits while eviction lags behind.
  void Add(Changes changes);
  // Prefixes that together cover every record and content, each a small part of a generation.
  static std::vector<std::string> SlicePrefixes();

  // These are in store_upkeep.cc. Once Open() has returned, only the upkeep thread calls them.
  absl::Status Reopen();
  void RunUpkeep();
  bool UpkeepIsDue() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunUpkeepRound();
  void Recover();
  absl::Status RepairAndEvict();
  uint64_t MeasureDisk();
  absl::Status StartGeneration();
  // Drops a generation, after copying its used entries or, with `keep_all`, all of them.
  absl::Status Retire(Database::Generation generation, bool keep_all);
  absl::Status CopyToNewest(const std::string& key);
  // Only the upkeep thread replaces the database, so it alone can read the pointer with no lock.
  Database* UpkeepDatabase() ABSL_NO_THREAD_SAFETY_ANALYSIS { return database_.get(); }

  const std::string directory_;
  const Fd lock_;
  const uint64_t max_bytes_;
  const uint64_t generation_bytes_;
  std::atomic<uint64_t> reserved_bytes_ = 0;
  std::atomic<uint64_t> damaged_entries_ = 0;
  std::atomic<uint64_t> evicted_bytes_ = 0;
  std::atomic<uint64_t> disk_bytes_ = 0;

  // Held exclusively only to replace the database, which is null if it cannot even be read.
  // Whoever needs both mutexes takes this one first.
  SharedMutex database_mutex_;
  std::unique_ptr<Database> database_ ABSL_GUARDED_BY(database_mutex_);

  mutable Mutex mutex_;
  // While this is an error, writes are held in memory.
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  // The writes that are held, oldest first.
  std::deque<Changes> held_ ABSL_GUARDED_BY(mutex_);
  // Points to the newest value of each key in `held_`. An empty value is a deletion.
  std::map<std::string, const std::string*> held_values_ ABSL_GUARDED_BY(mutex_);
  uint64_t held_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // The start of each digest whose use is noted in the newest generation.
  std::unordered_set<uint64_t> used_ ABSL_GUARDED_BY(mutex_);

  // What has been written since the start of the last round of upkeep that has ended.
  uint64_t unchecked_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // How many rounds have ended. Until `rounds_wanted_` have, the next starts without a pause.
  uint64_t rounds_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t rounds_wanted_ ABSL_GUARDED_BY(mutex_) = 1;
  // It is set under the mutex, so that no wake-up is lost. Long work polls it without.
  std::atomic<bool> closing_ = false;
  CondVar upkeep_changed_;
  std::thread upkeep_;
};

}  // namespace cubinet
