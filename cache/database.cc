#include "cache/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <spdlog/spdlog.h>

#include <array>
#include <cstdio>

namespace cubinet {
namespace {

constexpr uint64_t kMiB = 1 << 20;

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("");
  // A file that the database lists and the folder lacks is damage too.
  const bool damage = status.IsCorruption() || status.IsPathNotFound();
  return {damage ? absl::StatusCode::kDataLoss : absl::StatusCode::kUnavailable, status.ToString()};
}

// RocksDB's own logger fails an assertion on a full disk, in builds that keep them as Debian's
// does.
struct ServerLog : rocksdb::Logger {
  ServerLog() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*values*/) override {}
  void Logv(const char* format, va_list values) override {
    std::array<char, 1024> line{};
    std::vsnprintf(line.data(), line.size(), format, values);
    spdlog::warn("rocksdb: {}", line.data());
  }
};

// After a failed write the store reopens the database itself, and then repeats the write.
struct NoAutomaticRecovery : rocksdb::EventListener {
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* recover) override {
    *recover = false;
  }
};

rocksdb::DBOptions DatabaseOptions() {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.allow_fallocate = false;
  options.max_open_files = 512;
  options.max_total_wal_size = 64 * kMiB;
  options.info_log = std::make_shared<ServerLog>();
  options.stats_dump_period_sec = 0;
  options.listeners.push_back(std::make_shared<NoAutomaticRecovery>());
  return options;
}

// In the order of Table.
std::vector<rocksdb::ColumnFamilyDescriptor> Tables() {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(64 * kMiB);
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  rocksdb::ColumnFamilyOptions small;
  small.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  small.write_buffer_size = 16 * kMiB;
  // The store compresses values itself.
  small.compression = rocksdb::kNoCompression;
  rocksdb::ColumnFamilyOptions large = small;
  large.enable_blob_files = true;
  large.min_blob_size = 4096;
  return {{rocksdb::kDefaultColumnFamilyName, small}, {"content", large}, {"sizes", small}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path, bool read_only) {
  std::unique_ptr<Database> database(new Database);
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status =
      read_only
          ? rocksdb::DB::OpenForReadOnly(DatabaseOptions(), path, Tables(), &database->tables_, &db)
          : rocksdb::DB::Open(DatabaseOptions(), path, Tables(), &database->tables_, &db);
  database->db_.reset(db);
  if (!status.ok()) return FromRocksDb(status);
  return database;
}

absl::Status Database::Repair(const std::string& path) {
  return FromRocksDb(rocksdb::RepairDB(path, DatabaseOptions(), Tables()));
}

Database::~Database() {
  if (db_ == nullptr) return;
  for (rocksdb::ColumnFamilyHandle* table : tables_) db_->DestroyColumnFamilyHandle(table);
}

absl::StatusOr<std::string> Database::Get(Table table, absl::string_view key) const {
  std::string value;
  const rocksdb::Status status =
      db_->Get({}, tables_[static_cast<size_t>(table)], {key.data(), key.size()}, &value);
  if (!status.ok()) return FromRocksDb(status);
  return value;
}

absl::Status Database::Write(const std::vector<Change>& changes) {
  rocksdb::WriteBatch batch;
  for (const Change& change : changes) {
    rocksdb::ColumnFamilyHandle* table = tables_[static_cast<size_t>(change.table)];
    const rocksdb::Status status = change.value.empty()
                                       ? batch.Delete(table, change.key)
                                       : batch.Put(table, change.key, change.value);
    if (!status.ok()) return FromRocksDb(status);
  }
  return FromRocksDb(db_->Write({}, &batch));
}

absl::Status Database::Sync() { return FromRocksDb(db_->SyncWAL()); }

}  // namespace cubinet
