#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/mutex.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
}  // namespace rocksdb

namespace cubinet {

// An open RocksDB, with its header kept out of other files. Its values lie in generations, one
// column family each. Writes go to the newest, and dropping one frees its disk at once, where
// deleting keys would free none before a compaction. Thread-safe.
class Database {
 public:
  // Counts from 1.
  using Generation = uint64_t;

  struct Change {
    std::string key;
    // Empty to delete the key from every generation.
    std::string value;
  };

  struct Found {
    std::string value;
    bool in_newest;
  };

  // `generation_bytes` sizes its buffers. DataLoss if RocksDB's own files are damaged. Nothing is
  // compacted before AllowCompactions(), since a compaction that meets damage stops all writes.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path,
                                                        uint64_t generation_bytes, bool read_only);
  // Whether the folder holds such a database, and not another program's.
  static bool HasGenerations(const std::string& path);
  // Salvages what it can of a closed, damaged database. Its large values are back only after
  // FinishRepair(), which does nothing where no repair was begun.
  static absl::Status Repair(const std::string& path);
  absl::Status FinishRepair();
  ~Database();

  void AllowCompactions();

  // Gives the value from the newest generation that has it undamaged. Only the generations that
  // are newer than `after` are asked.
  absl::StatusOr<Found> Get(absl::string_view key, Generation after = 0);
  // All or nothing. Survives the end of this process, though not of the machine.
  absl::Status Write(const std::vector<Change>& changes);

  // Oldest first. There is at least one.
  std::vector<Generation> generations() const;
  uint64_t NewestBytes() const;
  absl::Status StartGeneration();
  // `generation` must not be the newest.
  absl::Status Drop(Generation generation);

  // The keys of one generation that start with `prefix`, as far as they can be read.
  std::vector<std::string> Keys(Generation generation, const std::string& prefix);
  // Reads every table file, but not the large values, which only Get() verifies.
  void CheckTables();
  // The generations in which a read has met damage.
  std::set<Generation> damaged() const;

  // Makes a database in `path`, which must not exist, as this one is now.
  absl::Status CopyTo(const std::string& path);

 private:
  struct Family {
    Generation generation;
    std::shared_ptr<rocksdb::ColumnFamilyHandle> handle;
  };
  using Families = std::vector<Family>;

  explicit Database(uint64_t generation_bytes);

  std::shared_ptr<const Families> families() const;
  absl::Status RestoreBlobs(const std::string& path);
  absl::Status ReplayLog(const std::string& path);
  Family Adopt(rocksdb::ColumnFamilyHandle* handle) const;
  void NoteDamage(Generation generation);

  const uint64_t generation_bytes_;
  std::unique_ptr<rocksdb::DB> db_;
  mutable Mutex mutex_;
  // The list is replaced and never changed. A reader's copy of the pointer thus needs no lock, and
  // keeps the handle of a generation alive even if that is dropped meanwhile.
  std::shared_ptr<const Families> families_ ABSL_GUARDED_BY(mutex_);
  std::set<Generation> damaged_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
