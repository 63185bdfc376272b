#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
}  // namespace rocksdb

namespace cubinet {

enum class Table : uint8_t { kRecords, kContent, kSizes };

// An open RocksDB, with its header kept out of other files. Thread-safe.
class Database {
 public:
  struct Change {
    Table table;
    std::string key;
    // Empty to delete the key.
    std::string value;
  };

  // DataLoss if RocksDB's own files are damaged.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path, bool read_only);
  // Salvages what it can of a closed, damaged database.
  static absl::Status Repair(const std::string& path);
  ~Database();

  absl::StatusOr<std::string> Get(Table table, absl::string_view key) const;
  // All or nothing. Survives the end of this process, though not of the machine.
  absl::Status Write(const std::vector<Change>& changes);
  // Makes all writes so far survive the end of the machine too.
  absl::Status Sync();

 private:
  Database() = default;

  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> tables_;
};

}  // namespace cubinet
