#include "cache/store.h"

#include <spdlog/spdlog.h>
#include <sys/statvfs.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/compression.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "proto/sealed.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;
constexpr absl::string_view kFormatName = "cubinet-store ";
constexpr uint64_t kMaxHeldBytes = uint64_t{256} << 20;
// Reopening writes the log's content into tables, which fails again on a disk that is nearly full.
constexpr uint64_t kRoomToReopen = uint64_t{1} << 20;
constexpr uint64_t kRoomToRepair = uint64_t{128} << 20;

absl::Status CheckFormat(const std::string& directory) {
  const std::string text = ReadFile(JoinPath(directory, "FORMAT")).value_or("");
  absl::string_view number = text;
  int version = 0;
  if (absl::ConsumePrefix(&number, kFormatName) && absl::SimpleAtoi(number, &version) &&
      version > kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(directory, " has format ", version,
                     " and needs a newer cubinetd; this one reads ", kFormatVersion));
  }
  return absl::OkStatus();
}

uint64_t FreeBytes(const std::string& directory) {
  struct statvfs disk{};
  return statvfs(directory.c_str(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
}

uint64_t SizeOf(const std::vector<Database::Change>& changes) {
  uint64_t size = 0;
  for (const Database::Change& change : changes) size += 128 + change.value.size();
  return size;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& directory) {
  CUBINET_RETURN_IF_ERROR(CheckFormat(directory));
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  absl::StatusOr<Fd> lock = LockFile(JoinPath(directory, "lock"), /*wait=*/false);
  if (absl::IsAlreadyExists(lock.status())) {
    return absl::AlreadyExistsError("another cubinetd is using " + directory);
  }
  CUBINET_RETURN_IF_ERROR(lock.status());
  std::unique_ptr<Store> store(new Store(directory, *std::move(lock)));
  store->problem_ = store->Reopen(/*repair=*/false);
  if (!store->problem_.ok()) spdlog::error("the store cannot write: {}", store->Problem());
  return store;
}

absl::Status Store::Reopen(bool repair) {
  const std::string path = JoinPath(directory_, "db");
  const std::string format_path = JoinPath(directory_, "FORMAT");
  const std::string format = absl::StrCat(kFormatName, kFormatVersion, "\n");
  const std::unique_lock lock(database_mutex_);
  database_.reset();

  absl::StatusOr<std::unique_ptr<Database>> opened = absl::DataLossError("a write met damage");
  if (ReadFile(format_path).value_or("") != format) {
    CUBINET_RETURN_IF_ERROR(ReplaceFile(format_path, format));
  }
  // RocksDB would make it too, but logs an error first.
  CreateDirectories(path).IgnoreError();
  if (!repair) opened = Database::Open(path, /*read_only=*/false);
  if (absl::IsDataLoss(opened.status())) {
    spdlog::error("repairing {}: {}", path, opened.status().ToString());
    if (Database::Repair(path).ok()) opened = Database::Open(path, /*read_only=*/false);
  }
  // A repair also fails for want of room, and that passes.
  if (absl::IsDataLoss(opened.status()) && FreeBytes(directory_) >= kRoomToRepair) {
    spdlog::error("{} is beyond repair; starting with an empty cache", path);
    RemoveTree(path);
    opened = Database::Open(path, /*read_only=*/false);
  }
  const absl::Status status = opened.status();
  if (!status.ok()) opened = Database::Open(path, /*read_only=*/true);
  if (opened.ok()) database_ = *std::move(opened);
  return status;
}

absl::StatusOr<std::string> Store::Read(Table table, const Digest& key) {
  {
    const std::scoped_lock lock(held_mutex_);
    const auto held = held_values_.find({table, std::string(key.bytes())});
    if (held != held_values_.end()) {
      if (held->second->empty()) return absl::NotFoundError("");
      return *held->second;
    }
  }
  const std::shared_lock lock(database_mutex_);
  if (database_ == nullptr) return absl::NotFoundError("");
  return database_->Get(table, key.bytes());
}

void Store::Write(Changes changes) {
  const std::shared_lock database_lock(database_mutex_);
  absl::Status status;
  if (Problem().empty()) {
    status = database_->Write(changes);
    if (status.ok()) return;
    spdlog::error("the store cannot write: {}", status.ToString());
  }
  const std::scoped_lock lock(held_mutex_);
  problem_.Update(status);
  held_bytes_ += SizeOf(changes);
  for (const Database::Change& change : held_.emplace_back(std::move(changes))) {
    held_values_[{change.table, change.key}] = &change.value;
  }
  while (held_bytes_ > kMaxHeldBytes && held_.size() > 1) {
    for (const Database::Change& change : held_.front()) {
      const auto newest = held_values_.find({change.table, change.key});
      if (newest->second == &change.value) held_values_.erase(newest);
    }
    held_bytes_ -= SizeOf(held_.front());
    held_.pop_front();
  }
}

void Store::Recover() {
  std::unique_lock lock(held_mutex_);
  const absl::Status problem = problem_;
  lock.unlock();
  if (problem.ok() || FreeBytes(directory_) < kRoomToReopen) return;
  absl::Status status = Reopen(/*repair=*/absl::IsDataLoss(problem));

  const std::unique_lock database_lock(database_mutex_);
  lock.lock();
  for (const Changes& changes : held_) {
    if (status.ok()) status = database_->Write(changes);
  }
  problem_ = status;
  if (!status.ok()) return;
  held_values_.clear();
  held_.clear();
  held_bytes_ = 0;
  spdlog::info("the store writes again");
}

absl::Status Store::Sync() {
  const std::shared_lock lock(database_mutex_);
  const std::string problem = Problem();
  return problem.empty() ? database_->Sync()
                         : absl::UnavailableError("the server cannot write: " + problem);
}

std::string Store::Problem() const {
  const std::scoped_lock lock(held_mutex_);
  return problem_.ok() ? "" : problem_.ToString();
}

void Store::Discard(const Digest& key, std::initializer_list<Table> tables) {
  ++damaged_entries_;
  spdlog::warn("dropping the damaged entry {}", key.Hex());
  Changes changes;
  for (const Table table : tables) changes.push_back({table, std::string(key.bytes()), ""});
  Write(std::move(changes));
}

std::optional<std::string> Store::GetRecord(const Digest& key) {
  const absl::StatusOr<std::string> value = Read(Table::kRecords, key);
  if (absl::IsNotFound(value.status())) return std::nullopt;
  if (const auto frame = value.ok() ? Unseal(key, *value) : std::nullopt) {
    if (auto record = Decompress(*frame, kMaxFileBytes); record.ok()) return *std::move(record);
  }
  Discard(key, {Table::kRecords});
  return std::nullopt;
}

void Store::PutRecord(const Digest& key, absl::string_view record) {
  const absl::StatusOr<std::string> frame = Compress(record);
  if (frame.ok()) Write({{Table::kRecords, std::string(key.bytes()), Seal(key, *frame)}});
}

bool Store::HasContent(const Digest& digest) { return Read(Table::kSizes, digest).ok(); }

std::optional<std::string> Store::GetContent(const Digest& digest) {
  absl::StatusOr<std::string> value = Read(Table::kContent, digest);
  if (absl::IsNotFound(value.status()) && !HasContent(digest)) return std::nullopt;
  if (value.ok()) value = Decompress(*value, kMaxFileBytes);
  if (value.ok() && Digest::Of(*value) == digest) return *std::move(value);
  Discard(digest, {Table::kContent, Table::kSizes});
  return std::nullopt;
}

void Store::PutContent(const Digest& digest, absl::string_view content) {
  // Reading it back, rather than HasContent(), lets this write replace a damaged copy.
  if (HasContent(digest) && GetContent(digest)) return;
  absl::StatusOr<std::string> frame = Compress(content);
  if (!frame.ok()) return;
  Changes changes = {{Table::kSizes, std::string(digest.bytes()), absl::StrCat(content.size())}};
  changes.push_back({Table::kContent, std::string(digest.bytes()), *std::move(frame)});
  Write(std::move(changes));
}

}  // namespace cubinet
