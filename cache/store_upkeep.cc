// The part of Store that its own thread runs: recovery from failed writes, repair and eviction.

#include <spdlog/spdlog.h>
#include <sys/statvfs.h>

#include "cache/data_folder.h"
#include "cache/store.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kRound{500};
// Reopening writes the log's content into tables, which fails again on a disk that is nearly full.
constexpr uint64_t kRoomToReopen = uint64_t{1} << 20;
constexpr uint64_t kRoomToRepair = uint64_t{128} << 20;

uint64_t FreeBytes(const std::string& directory) {
  struct statvfs disk{};
  return statvfs(directory.c_str(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
}

}  // namespace

absl::Status Store::Reopen() {
  const std::string path = JoinPath(directory_, "db");
  const auto open = [&](bool read_only) {
    // RocksDB would make it too, but logs an error first.
    CreateDirectories(path).IgnoreError();
    CloseDataFolder(directory_);
    return Database::Open(path, generation_bytes_, read_only);
  };
  const WriterLock lock(database_mutex_);
  database_.reset();
  absl::StatusOr<std::unique_ptr<Database>> opened = open(/*read_only=*/false);
  if (absl::IsDataLoss(opened.status())) {
    spdlog::error("repairing {}: {}", path, opened.status().ToString());
    ++damaged_entries_;
    if (const absl::Status repaired = Database::Repair(path); repaired.ok()) {
      opened = open(/*read_only=*/false);
    } else {
      spdlog::error("the repair failed: {}", repaired.ToString());
    }
    // RocksDB's repair moves the files that it has replaced there, and nothing reads them again.
    RemoveTree(JoinPath(path, "lost"));
  }
  // A repair also fails on a full disk. It can succeed later, so the data is then kept.
  if (absl::IsDataLoss(opened.status()) && FreeBytes(directory_) >= kRoomToRepair) {
    spdlog::error("{} is beyond repair; starting with an empty cache", path);
    RemoveTree(path);
    opened = open(/*read_only=*/false);
  }
  absl::Status status = opened.ok() ? (*opened)->FinishRepair() : opened.status();
  // A database that cannot be written can still answer hits.
  if (!opened.ok()) opened = open(/*read_only=*/true);
  if (opened.ok()) database_ = *std::move(opened);
  return status;
}

void Store::Recover() {
  absl::Status problem;
  {
    const MutexLock lock(mutex_);
    problem = problem_;
  }
  if (problem.ok() || FreeBytes(directory_) < kRoomToReopen) return;
  absl::Status status = Reopen();
  // The damage that stopped the writes would stop them again, so it is found and removed before
  // compactions resume.
  if (status.ok() && absl::IsDataLoss(problem)) UpkeepDatabase()->CheckTables();
  if (status.ok()) status = RepairAndEvict();
  if (status.ok()) UpkeepDatabase()->AllowCompactions();

  // This waits for each Write() that has seen the problem, so that `held_` is complete.
  const WriterLock database_lock(database_mutex_);
  const MutexLock lock(mutex_);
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

absl::Status Store::StartGeneration() {
  CUBINET_RETURN_IF_ERROR(UpkeepDatabase()->StartGeneration());
  // An entry that is still in use needs a mark in the new generation too.
  const MutexLock lock(mutex_);
  used_.clear();
  return absl::OkStatus();
}

absl::Status Store::CopyToNewest(const std::string& key) {
  Database& database = *UpkeepDatabase();
  Changes copy = {{key, ""}};
  // A size and its content move together, or not at all.
  if (key[0] == kSize) copy.push_back({std::string(1, kContent) + key.substr(1), ""});
  for (Database::Change& change : copy)
    change.value = database.Get(change.key).value_or(Database::Found{}).value;
  // What cannot be read is left to go with its generation.
  if (copy.front().value.empty() || copy.back().value.empty()) return absl::OkStatus();
  return database.Write(copy);
}

absl::Status Store::Retire(Database::Generation generation, bool keep_all) {
  Database& database = *UpkeepDatabase();
  // The copies need a newer generation to go to.
  if (generation == database.generations().back()) CUBINET_RETURN_IF_ERROR(StartGeneration());
  // A listing ends at the first damage, so listing in slices loses only the rest of one slice.
  for (const std::string& prefix : SlicePrefixes()) {
    // The generation is still whole, so the next process can start over.
    if (closing_) return absl::OkStatus();
    for (const std::string& key : database.Keys(generation, prefix)) {
      const std::string mark = std::string(1, kUsed) + key.substr(1);
      const bool keep = keep_all || database.Get(mark, /*after=*/generation).ok();
      if (!keep) continue;
      const bool has_newer_copy = database.Get(key, /*after=*/generation).ok();
      if (!has_newer_copy) CUBINET_RETURN_IF_ERROR(CopyToNewest(key));
    }
  }
  CUBINET_RETURN_IF_ERROR(database.Drop(generation));
  // The copies may have filled the newest generation.
  if (database.NewestBytes() >= generation_bytes_) return StartGeneration();
  return absl::OkStatus();
}

uint64_t Store::MeasureDisk() {
  const uint64_t bytes = DiskUsage(JoinPath(directory_, "db"));
  disk_bytes_ = bytes;
  return bytes;
}

absl::Status Store::RepairAndEvict() {
  const Database& database = *UpkeepDatabase();
  // A compaction that meets damage stops all writes, so a damaged file must go. Dropping its whole
  // generation removes it without a compaction.
  for (const Database::Generation generation : database.damaged()) {
    spdlog::warn("rewriting generation {}, which has damage", generation);
    ++damaged_entries_;
    CUBINET_RETURN_IF_ERROR(Retire(generation, /*keep_all=*/true));
  }
  if (database.NewestBytes() >= generation_bytes_) CUBINET_RETURN_IF_ERROR(StartGeneration());

  const uint64_t reserved = std::min<uint64_t>(reserved_bytes_, max_bytes_ / 4 * 3);
  // The size of one generation is left free for what is written before the next round.
  const uint64_t room = max_bytes_ - reserved - generation_bytes_;
  uint64_t before = MeasureDisk();
  // The last two stay, however large: a result must outlive the call that fetches it.
  while (before > room && database.generations().size() > 2 && !closing_) {
    CUBINET_RETURN_IF_ERROR(Retire(database.generations().front(), /*keep_all=*/false));
    const uint64_t after = MeasureDisk();
    evicted_bytes_ += before - std::min(before, after);
    before = after;
  }
  return absl::OkStatus();
}

bool Store::UpkeepIsDue() const {
  return rounds_ < rounds_wanted_ || unchecked_bytes_ >= generation_bytes_ / 2;
}

absl::Status Store::RunUpkeepRound() {
  Recover();
  if (!Problem().empty()) return absl::OkStatus();
  absl::Status status = RepairAndEvict();
  if (!status.ok()) spdlog::error("the store cannot write: {}", status.ToString());
  return status;
}

void Store::RunUpkeep() {
  if (Problem().empty()) UpkeepDatabase()->AllowCompactions();
  const MutexLock lock(mutex_);
  while (true) {
    const auto deadline = std::chrono::steady_clock::now() + kRound;
    while (!closing_ && !UpkeepIsDue()) {
      if (!upkeep_changed_.WaitUntil(mutex_, deadline)) break;
    }
    if (closing_) return;
    // What is written during the round may be missed by it, and so stays unchecked.
    const uint64_t checked = unchecked_bytes_;
    absl::Status status;
    {
      const MutexUnlock unlock(mutex_);
      status = RunUpkeepRound();
    }
    problem_.Update(status);
    unchecked_bytes_ -= checked;
    ++rounds_;
    upkeep_changed_.SignalAll();
  }
}

void Store::Settle() {
  const MutexLock lock(mutex_);
  // The round that is under way may have started too early, so one more must end.
  const uint64_t wanted = rounds_ + 2;
  rounds_wanted_ = wanted;
  upkeep_changed_.SignalAll();
  while (rounds_ < wanted) upkeep_changed_.Wait(mutex_);
}

}  // namespace cubinet
