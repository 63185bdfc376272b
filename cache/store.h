#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "base/fd.h"
#include "cache/database.h"
#include "cubinet/digest.h"

namespace cubinet {

// The server's cache: records by key, and content by its digest. Everything is verified as it is
// read; what is damaged reads as absent, and is deleted. Thread-safe.
//
// Writes cannot fail. While the disk refuses them they are held in memory, up to a bound, and
// Recover() stores them once it can.
//
// On disk, format 1:
//   FORMAT   the text "cubinet-store 1"
//   lock     held by the one process that has the store open
//   pins/    see pins.h
//   db/      RocksDB, with raw digests as keys, and three column families:
//     default   key -> Seal(key, zstd(record))
//     content   digest -> zstd(content)
//     sizes     digest -> the content's size in decimal; answers HasContent() without reading it
class Store {
 public:
  // Refuses a folder that is in use or has a newer format, and leaves it untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& directory);

  std::optional<std::string> GetRecord(const Digest& key);
  void PutRecord(const Digest& key, absl::string_view record);

  // Not verified: GetContent() may still find it damaged.
  bool HasContent(const Digest& digest);
  std::optional<std::string> GetContent(const Digest& digest);
  // `digest` is that of `content`.
  void PutContent(const Digest& digest, absl::string_view content);

  // Unavailable unless all that was put would survive a power cut.
  absl::Status Sync();

  // Why writes do not reach the disk; empty while they do.
  std::string Problem() const;
  // Call now and then. Does nothing while there is no problem.
  void Recover();

  uint64_t damaged_entries() const { return damaged_entries_; }

 private:
  using Changes = std::vector<Database::Change>;

  Store(std::string directory, Fd lock)
      : directory_(std::move(directory)), lock_(std::move(lock)) {}

  absl::Status Reopen(bool repair);
  absl::StatusOr<std::string> Read(Table table, const Digest& key);
  void Write(Changes changes);
  void Discard(const Digest& key, std::initializer_list<Table> tables);

  const std::string directory_;
  const Fd lock_;
  std::atomic<uint64_t> damaged_entries_ = 0;

  // Held exclusively only to replace the database, which is null if it cannot even be read.
  std::shared_mutex database_mutex_;
  std::unique_ptr<Database> database_;

  mutable std::mutex held_mutex_;
  absl::Status problem_;
  // Oldest first, and the newest value of each key.
  std::deque<Changes> held_;
  std::map<std::pair<Table, std::string>, const std::string*> held_values_;
  uint64_t held_bytes_ = 0;
};

}  // namespace cubinet
