#include "cache/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "cache/blob_file.h"
#include "cache/log_file.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint64_t kMiB = 1 << 20;
// Below the database's folder.
constexpr const char* kSetAside = "to-restore";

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

// Reads a WriteBatch, whatever generations it was written to.
struct ChangeCollector : rocksdb::WriteBatch::Handler {
  rocksdb::Status PutCF(uint32_t /*family*/, const rocksdb::Slice& key,
                        const rocksdb::Slice& value) override {
    changes.push_back({key.ToString(), value.ToString()});
    return rocksdb::Status::OK();
  }
  rocksdb::Status DeleteCF(uint32_t /*family*/, const rocksdb::Slice& key) override {
    changes.push_back({key.ToString(), ""});
    return rocksdb::Status::OK();
  }

  std::vector<Database::Change> changes;
};

uint64_t BufferBytes(uint64_t generation_bytes) {
  return std::clamp(generation_bytes, kMiB / 16, 32 * kMiB);
}

rocksdb::DBOptions DatabaseOptions(uint64_t generation_bytes) {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.allow_fallocate = false;
  options.max_open_files = 2048;
  options.max_total_wal_size = 2 * BufferBytes(generation_bytes);
  options.max_manifest_file_size = BufferBytes(generation_bytes) / 2;
  options.info_log = std::make_shared<ServerLog>();
  options.stats_dump_period_sec = 0;
  options.listeners.push_back(std::make_shared<NoAutomaticRecovery>());
  return options;
}

rocksdb::ColumnFamilyOptions FamilyOptions(uint64_t generation_bytes) {
  static const auto& tables = *new std::shared_ptr<rocksdb::TableFactory>([] {
    rocksdb::BlockBasedTableOptions blocks;
    blocks.block_cache = rocksdb::NewLRUCache(64 * kMiB);
    // A miss asks every generation, so a false positive must be rare.
    blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(14));
    return rocksdb::NewBlockBasedTableFactory(blocks);
  }());
  rocksdb::ColumnFamilyOptions options;
  options.table_factory = tables;
  options.write_buffer_size = BufferBytes(generation_bytes);
  options.memtable_prefix_bloom_size_ratio = 0.01;
  options.memtable_whole_key_filtering = true;
  // The store compresses values itself.
  options.compression = rocksdb::kNoCompression;
  options.enable_blob_files = true;
  options.min_blob_size = 2048;
  return options;
}

// After a repair, tables still name the files of large values that RocksDB has forgotten.
bool PointsToLostBlobs(const rocksdb::ColumnFamilyMetaData& family) {
  for (const rocksdb::LevelMetaData& level : family.levels) {
    for (const rocksdb::SstFileMetaData& table : level.files) {
      const uint64_t blob = table.oldest_blob_file_number;
      if (blob != 0 && std::ranges::count(family.blob_files, blob,
                                          &rocksdb::BlobMetaData::blob_file_number) == 0)
        return true;
    }
  }
  return false;
}

}  // namespace

Database::Family Database::Adopt(rocksdb::ColumnFamilyHandle* handle) const {
  Generation generation = 0;
  if (!absl::SimpleAtoi(handle->GetName(), &generation)) generation = 0;
  return {generation, {handle, [db = db_.get()](rocksdb::ColumnFamilyHandle* it) {
                         db->DestroyColumnFamilyHandle(it);
                       }}};
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path,
                                                         uint64_t generation_bytes,
                                                         bool read_only) {
  const rocksdb::DBOptions options = DatabaseOptions(generation_bytes);
  std::vector<std::string> names;
  // If this fails for damage, opening does too.
  if (!rocksdb::DB::ListColumnFamilies(options, path, &names).ok() || names.empty())
    names = {rocksdb::kDefaultColumnFamilyName};
  // RocksDB's default family cannot be dropped, so it holds nothing and is no generation.
  if (names.size() == 1) names.emplace_back("1");
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  descriptors.reserve(names.size());
  for (const std::string& name : names) {
    rocksdb::ColumnFamilyOptions family = FamilyOptions(generation_bytes);
    family.disable_auto_compactions = true;
    descriptors.emplace_back(name, family);
  }

  std::unique_ptr<Database> database(new Database(generation_bytes));
  rocksdb::DB* db = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  const rocksdb::Status status =
      read_only ? rocksdb::DB::OpenForReadOnly(options, path, descriptors, &handles, &db)
                : rocksdb::DB::Open(options, path, descriptors, &handles, &db);
  database->db_.reset(db);
  // RocksDB refuses to open only some of its families, so this means that the list was damaged.
  if (status.IsInvalidArgument()) return absl::DataLossError(status.ToString());
  if (!status.ok()) return FromRocksDb(status);
  Families families;
  for (rocksdb::ColumnFamilyHandle* handle : handles) {
    if (Family family = database->Adopt(handle); family.generation != 0)
      families.push_back(std::move(family));
  }
  if (families.empty()) return absl::DataLossError("it has no generation");
  std::ranges::sort(families, {}, &Family::generation);
  const MutexLock lock(database->mutex_);
  database->families_ = std::make_shared<const Families>(std::move(families));
  return database;
}

bool Database::HasGenerations(const std::string& path) {
  std::vector<std::string> names;
  const auto is_number = [](const std::string& name) {
    Generation generation = 0;
    return absl::SimpleAtoi(name, &generation);
  };
  return rocksdb::DB::ListColumnFamilies({}, path, &names).ok() && names.size() > 1 &&
         std::all_of(names.begin() + 1, names.end(), is_number);
}

// RocksDB's repair forgets the files of large values, and the next Open would delete them. From the
// logs it drops all of a generation that has no table yet, and with several logs it can fail
// altogether. So both kinds are moved aside, and FinishRepair() writes their values again.
absl::Status Database::Repair(const std::string& path) {
  const std::string aside = JoinPath(path, kSetAside);
  CUBINET_RETURN_IF_ERROR(CreateDirectories(aside));
  for (const std::string& name : ListDirectory(path)) {
    if ((name.ends_with(".blob") || name.ends_with(".log")) &&
        rename(JoinPath(path, name).c_str(), JoinPath(aside, name).c_str()) != 0) {
      return SystemError("move " + name);
    }
  }
  const rocksdb::ColumnFamilyOptions family = FamilyOptions(0);
  return FromRocksDb(rocksdb::RepairDB(path, DatabaseOptions(0),
                                       {{rocksdb::kDefaultColumnFamilyName, family}}, family));
}

absl::Status Database::RestoreBlobs(const std::string& path) {
  const auto all = families();
  return ReadBlobFile(path, [&](const Blob& blob) {
    const auto family = std::ranges::find(*all, blob.family_id,
                                          [](const Family& it) { return it.handle->GetID(); });
    // Only a key that points to a lost file gets it. Any other was replaced or deleted since.
    if (family == all->end()) return absl::OkStatus();
    std::string present;
    const absl::Status read = FromRocksDb(db_->Get({}, family->handle.get(), blob.key, &present));
    if (!absl::IsDataLoss(read)) return absl::OkStatus();
    return FromRocksDb(db_->Put({}, family->handle.get(), blob.key, blob.value));
  });
}

// The logs hold the latest writes, so repeating them in order leaves each key as it was.
absl::Status Database::ReplayLog(const std::string& path) {
  return ReadLogFile(path, [&](const std::string& record) {
    ChangeCollector collector;
    const bool is_whole = rocksdb::WriteBatch(record).Iterate(&collector).ok();
    return is_whole ? Write(collector.changes) : absl::OkStatus();
  });
}

absl::Status Database::FinishRepair() {
  const std::string aside = JoinPath(db_->GetName(), kSetAside);
  std::vector<std::string> names = ListDirectory(aside);
  // Oldest first, by their numbers.
  std::ranges::sort(names, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  // Of several values for one key the first is taken, so blobs go newest first.
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (!name->ends_with(".blob")) continue;
    CUBINET_RETURN_IF_ERROR(RestoreBlobs(JoinPath(aside, *name)));
    RemoveTree(JoinPath(aside, *name));
  }
  for (const std::string& name : names) {
    if (!name.ends_with(".log")) continue;
    CUBINET_RETURN_IF_ERROR(ReplayLog(JoinPath(aside, name)));
    RemoveTree(JoinPath(aside, name));
  }
  RemoveTree(aside);
  return absl::OkStatus();
}

Database::Database(uint64_t generation_bytes) : generation_bytes_(generation_bytes) {}

Database::~Database() = default;

// The older generations take no more writes.
void Database::AllowCompactions() {
  const Family newest = families()->back();
  rocksdb::ColumnFamilyMetaData files;
  db_->GetColumnFamilyMetaData(newest.handle.get(), &files);
  // RocksDB 7.8 fails such a compaction halfway, and then waits for ever in each later flush. The
  // generation is rewritten instead, as any damaged one is.
  if (PointsToLostBlobs(files)) {
    NoteDamage(newest.generation);
    return;
  }
  db_->EnableAutoCompaction({newest.handle.get()}).PermitUncheckedError();
}

std::shared_ptr<const Database::Families> Database::families() const {
  const MutexLock lock(mutex_);
  return families_;
}

void Database::NoteDamage(Generation generation) {
  const MutexLock lock(mutex_);
  // The read may have been of a generation that has been dropped since.
  if (std::ranges::count(*families_, generation, &Family::generation) != 0)
    damaged_.insert(generation);
}

std::set<Database::Generation> Database::damaged() const {
  const MutexLock lock(mutex_);
  return damaged_;
}

absl::StatusOr<Database::Found> Database::Get(absl::string_view key, Generation after) {
  const auto all = families();
  absl::Status failure = absl::NotFoundError("");
  std::string value;
  for (auto family = all->rbegin(); family != all->rend() && family->generation > after; ++family) {
    const rocksdb::Status status =
        db_->Get({}, family->handle.get(), {key.data(), key.size()}, &value);
    if (status.ok()) return Found{std::move(value), family == all->rbegin()};
    if (status.IsNotFound()) continue;
    // An older generation may still have a good copy, so the search goes on.
    failure = FromRocksDb(status);
    if (absl::IsDataLoss(failure)) NoteDamage(family->generation);
  }
  return failure;
}

absl::Status Database::Write(const std::vector<Change>& changes) {
  const auto all = families();
  rocksdb::WriteBatch batch;
  for (const Change& change : changes) {
    if (change.value.empty()) {
      for (const Family& family : *all)
        CUBINET_RETURN_IF_ERROR(FromRocksDb(batch.Delete(family.handle.get(), change.key)));
    } else {
      CUBINET_RETURN_IF_ERROR(
          FromRocksDb(batch.Put(all->back().handle.get(), change.key, change.value)));
    }
  }
  rocksdb::WriteOptions options;
  // A generation may have been dropped since the list was taken.
  options.ignore_missing_column_families = true;
  return FromRocksDb(db_->Write(options, &batch));
}

std::vector<Database::Generation> Database::generations() const {
  const auto all = families();
  std::vector<Generation> numbers;
  for (const Family& family : *all) numbers.push_back(family.generation);
  return numbers;
}

uint64_t Database::NewestBytes() const {
  const auto all = families();
  uint64_t total = 0;
  for (const char* name : {"rocksdb.total-sst-files-size", "rocksdb.total-blob-file-size",
                           "rocksdb.cur-size-all-mem-tables"}) {
    uint64_t bytes = 0;
    if (db_->GetIntProperty(all->back().handle.get(), name, &bytes)) total += bytes;
  }
  return total;
}

absl::Status Database::StartGeneration() {
  const Family last = families()->back();
  rocksdb::ColumnFamilyHandle* handle = nullptr;
  CUBINET_RETURN_IF_ERROR(FromRocksDb(db_->CreateColumnFamily(
      FamilyOptions(generation_bytes_), std::to_string(last.generation + 1), &handle)));
  {
    const MutexLock lock(mutex_);
    Families more = *families_;
    more.push_back(Adopt(handle));
    families_ = std::make_shared<const Families>(std::move(more));
  }
  // RocksDB keeps its write-ahead log until all that is in it has been flushed, and this
  // generation will get no more writes that would cause a flush.
  return FromRocksDb(db_->Flush({}, last.handle.get()));
}

absl::Status Database::Drop(Generation generation) {
  const auto all = families();
  const auto family = std::ranges::find(*all, generation, &Family::generation);
  if (family == all->end()) return absl::OkStatus();
  CUBINET_RETURN_IF_ERROR(FromRocksDb(db_->DropColumnFamily(family->handle.get())));
  Families rest = *all;
  rest.erase(rest.begin() + (family - all->begin()));
  const MutexLock lock(mutex_);
  families_ = std::make_shared<const Families>(std::move(rest));
  damaged_.erase(generation);
  return absl::OkStatus();
}

std::vector<std::string> Database::Keys(Generation generation, const std::string& prefix) {
  const auto all = families();
  const auto family = std::ranges::find(*all, generation, &Family::generation);
  if (family == all->end()) return {};
  const std::string end = prefix + std::string(64, '\xff');
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options, family->handle.get()));
  std::vector<std::string> keys;
  for (cursor->Seek(prefix); cursor->Valid(); cursor->Next())
    keys.push_back(cursor->key().ToString());
  if (absl::IsDataLoss(FromRocksDb(cursor->status()))) NoteDamage(generation);
  return keys;
}

void Database::CheckTables() {
  std::vector<rocksdb::LiveFileMetaData> files;
  db_->GetLiveFilesMetaData(&files);
  const rocksdb::Options options(DatabaseOptions(generation_bytes_),
                                 FamilyOptions(generation_bytes_));
  for (const rocksdb::LiveFileMetaData& file : files) {
    Generation generation = 0;
    if (absl::SimpleAtoi(file.column_family_name, &generation) &&
        rocksdb::VerifySstFileChecksum(options, {}, file.db_path + file.name).IsCorruption()) {
      NoteDamage(generation);
    }
  }
}

absl::Status Database::CopyTo(const std::string& path) {
  rocksdb::Checkpoint* made = nullptr;
  CUBINET_RETURN_IF_ERROR(FromRocksDb(rocksdb::Checkpoint::Create(db_.get(), &made)));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(made);
  return FromRocksDb(checkpoint->CreateCheckpoint(path));
}

}  // namespace cubinet
