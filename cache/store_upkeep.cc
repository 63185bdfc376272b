// The part of Store that its own thread runs. Only that thread replaces the database, so it reads
// the pointer with no lock.

#include <spdlog/spdlog.h>
#include <sys/statvfs.h>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "cache/data_folder.h"
#include "cache/store.h"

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
  const std::unique_lock lock(database_mutex_);
  database_.reset();
  absl::StatusOr<std::unique_ptr<Database>> opened = open(false);
  if (absl::IsDataLoss(opened.status())) {
    spdlog::error("repairing {}: {}", path, opened.status().ToString());
    ++damaged_entries_;
    if (Database::Repair(path).ok()) opened = open(false);
    RemoveTree(JoinPath(path, "lost"));
  }
  // A repair also fails for want of room, and that passes.
  if (absl::IsDataLoss(opened.status()) && FreeBytes(directory_) >= kRoomToRepair) {
    spdlog::error("{} is beyond repair; starting with an empty cache", path);
    RemoveTree(path);
    opened = open(false);
  }
  absl::Status status = opened.ok() ? (*opened)->FinishRepair() : opened.status();
  if (!opened.ok()) opened = open(true);
  if (opened.ok()) database_ = *std::move(opened);
  return status;
}

void Store::Recover() {
  std::unique_lock lock(mutex_);
  const absl::Status problem = problem_;
  lock.unlock();
  if (problem.ok() || FreeBytes(directory_) < kRoomToReopen) return;
  absl::Status status = Reopen();
  // What stopped the writes would stop them again.
  if (status.ok() && absl::IsDataLoss(problem)) database_->CheckTables();
  if (status.ok()) status = RepairAndEvict();
  if (status.ok()) database_->AllowCompactions();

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

absl::Status Store::StartGeneration() {
  CUBINET_RETURN_IF_ERROR(database_->StartGeneration());
  const std::scoped_lock lock(mutex_);
  used_.clear();
  return absl::OkStatus();
}

absl::Status Store::Retire(Database::Generation generation, bool keep_all) {
  if (generation == database_->generations().back()) CUBINET_RETURN_IF_ERROR(StartGeneration());
  // In slices, so that damage loses only one.
  for (int slice = 0; slice < 512; ++slice) {
    if (closing_) return absl::OkStatus();
    for (std::string key :
         database_->Keys(generation, {slice < 256 ? kRecord : kSize, static_cast<char>(slice)})) {
      const bool used =
          keep_all || database_->Get(std::string(1, kUsed) + key.substr(1), generation).ok();
      if (!used || database_->Get(key, generation).ok()) continue;
      Changes copy = {{key, ""}};
      if (key[0] == kSize) copy.push_back({key.replace(0, 1, 1, kContent), ""});
      for (Database::Change& change : copy)
        change.value = database_->Get(change.key).value_or(Database::Found{}).value;
      if (!copy.front().value.empty() && !copy.back().value.empty())
        CUBINET_RETURN_IF_ERROR(database_->Write(copy));
    }
  }
  CUBINET_RETURN_IF_ERROR(database_->Drop(generation));
  return database_->NewestBytes() >= generation_bytes_ ? StartGeneration() : absl::OkStatus();
}

absl::Status Store::RepairAndEvict() {
  for (const Database::Generation generation : database_->damaged()) {
    spdlog::warn("rewriting generation {}, which has damage", generation);
    ++damaged_entries_;
    CUBINET_RETURN_IF_ERROR(Retire(generation, /*keep_all=*/true));
  }
  if (database_->NewestBytes() >= generation_bytes_) CUBINET_RETURN_IF_ERROR(StartGeneration());

  const uint64_t room =
      max_bytes_ - std::min<uint64_t>(reserved_bytes_, max_bytes_ / 4 * 3) - generation_bytes_;
  const auto measure = [&] { return disk_bytes_ = DiskUsage(JoinPath(directory_, "db")); };
  // The last two stay, however large: a result must outlive the call that fetches it.
  for (uint64_t before = measure();
       before > room && database_->generations().size() > 2 && !closing_;) {
    CUBINET_RETURN_IF_ERROR(Retire(database_->generations().front(), /*keep_all=*/false));
    const uint64_t after = measure();
    evicted_bytes_ += before - std::min(before, after);
    before = after;
  }
  return absl::OkStatus();
}

void Store::KeepUp() {
  if (Problem().empty()) database_->AllowCompactions();
  std::unique_lock lock(mutex_);
  while (true) {
    upkeep_changed_.wait_for(lock, kRound, [&] {
      return closing_ || rounds_ < rounds_wanted_ || unchecked_bytes_ >= generation_bytes_ / 2;
    });
    if (closing_) return;
    const uint64_t checked = unchecked_bytes_;
    lock.unlock();
    Recover();
    const absl::Status status = Problem().empty() ? RepairAndEvict() : absl::OkStatus();
    if (!status.ok()) spdlog::error("the store cannot write: {}", status.ToString());
    lock.lock();
    problem_.Update(status);
    unchecked_bytes_ -= checked;
    ++rounds_;
    upkeep_changed_.notify_all();
  }
}

void Store::Settle() {
  std::unique_lock lock(mutex_);
  // The round that is under way may have started too early.
  const uint64_t wanted = rounds_wanted_ = rounds_ + 2;
  upkeep_changed_.notify_all();
  upkeep_changed_.wait(lock, [&] { return rounds_ >= wanted; });
}

}  // namespace cubinet
