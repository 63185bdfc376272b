#include "cache/store.h"

#include <spdlog/spdlog.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/compression.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "cache/data_folder.h"
#include "core/base/byte_reader.h"
#include "core/types/sealed.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;
constexpr uint64_t kGenerations = 20;
constexpr uint64_t kMaxHeldBytes = uint64_t{256} << 20;
// Past this, a use is only noted twice.
constexpr size_t kMaxRememberedUses = 2'000'000;

absl::Status WriteFormat(const std::string& directory) {
  const std::string path = JoinPath(directory, "FORMAT");
  const std::string format = absl::StrCat(kFormatName, kFormatVersion, "\n");
  return ReadFile(path).value_or("") == format ? absl::OkStatus()
                                               : ReplaceFile(path, format, {.durable = true});
}

}  // namespace

absl::Status Store::CheckFormat(const std::string& directory) {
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

Store::Store(std::string directory, Fd lock, uint64_t max_bytes)
    : directory_(std::move(directory)),
      lock_(std::move(lock)),
      max_bytes_(max_bytes),
      generation_bytes_(max_bytes / kGenerations) {}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& directory,
                                                   uint64_t max_bytes) {
  CUBINET_RETURN_IF_ERROR(CheckFormat(directory));
  CUBINET_RETURN_IF_ERROR(ClaimDataFolder(directory));
  absl::StatusOr<Fd> lock = LockFile(DataLockPath(directory), /*wait=*/false);
  if (absl::IsAlreadyExists(lock.status()))
    return absl::AlreadyExistsError("another cubinetd is using " + directory);
  CUBINET_RETURN_IF_ERROR(lock.status());
  // On a full disk this fails; a folder without the file has format 1.
  WriteFormat(directory).IgnoreError();
  std::unique_ptr<Store> store(new Store(directory, *std::move(lock), max_bytes));
  store->problem_ = store->Reopen();
  if (!store->problem_.ok()) spdlog::error("the store cannot write: {}", store->Problem());
  store->upkeep_ = std::thread(&Store::KeepUp, store.get());
  return store;
}

Store::~Store() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  upkeep_changed_.notify_all();
  upkeep_.join();
}

std::string Store::KeyOf(Kind kind, const Digest& digest) {
  return std::string(1, kind).append(digest.bytes().data(), Digest::kSize);
}

uint64_t Store::SizeOf(const Changes& changes) {
  uint64_t size = 0;
  for (const Database::Change& change : changes) size += 80 + change.value.size();
  return size;
}

absl::StatusOr<std::string> Store::Read(Kind kind, const Digest& key, bool counts) {
  const std::string name = KeyOf(kind, key);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto held = held_values_.find(name); held != held_values_.end()) {
      if (held->second->empty()) return absl::NotFoundError("");
      return *held->second;
    }
  }
  std::shared_lock lock(database_mutex_);
  if (database_ == nullptr) return absl::NotFoundError("");
  CUBINET_ASSIGN_OR_RETURN(Database::Found found, database_->Get(name));
  lock.unlock();
  if (counts && !found.in_newest) NoteUse(key);
  return std::move(found.value);
}

void Store::NoteUse(const Digest& key) {
  Changes mark = {{KeyOf(kUsed, key), "1"}};
  {
    const std::scoped_lock lock(mutex_);
    if (used_.size() > kMaxRememberedUses) used_.clear();
    if (!problem_.ok() || !used_.insert(*ReadAt<uint64_t>(key.bytes(), 0)).second) return;
    unchecked_bytes_ += SizeOf(mark);
  }
  Write(std::move(mark));
}

void Store::Write(Changes changes) {
  const std::shared_lock database_lock(database_mutex_);
  absl::Status status;
  if (Problem().empty()) {
    status = database_->Write(changes);
    if (status.ok()) return;
    spdlog::error("the store cannot write: {}", status.ToString());
  }
  const std::scoped_lock lock(mutex_);
  problem_.Update(status);
  held_bytes_ += SizeOf(changes);
  for (const Database::Change& change : held_.emplace_back(std::move(changes)))
    held_values_[change.key] = &change.value;
  while (held_bytes_ > kMaxHeldBytes && held_.size() > 1) {
    for (const Database::Change& change : held_.front()) {
      const auto newest = held_values_.find(change.key);
      if (newest->second == &change.value) held_values_.erase(newest);
    }
    held_bytes_ -= SizeOf(held_.front());
    held_.pop_front();
  }
}

void Store::Add(Changes changes) {
  {
    std::unique_lock lock(mutex_);
    upkeep_changed_.wait(lock, [&] { return unchecked_bytes_ < 2 * generation_bytes_; });
    unchecked_bytes_ += SizeOf(changes);
  }
  Write(std::move(changes));
  if (const std::scoped_lock lock(mutex_); unchecked_bytes_ >= generation_bytes_ / 2)
    upkeep_changed_.notify_all();
}

std::string Store::Problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_.ok() ? "" : problem_.ToString();
}

std::optional<std::string> Store::ReadVerified(Kind kind, const Digest& key, bool counts) {
  absl::StatusOr<std::string> value = Read(kind, key, counts);
  const bool lost =
      absl::IsNotFound(value.status()) && kind == kContent && Read(kSize, key, false).ok();
  // A disk that fails for a moment has damaged nothing.
  if (!value.ok() && !lost && !absl::IsDataLoss(value.status())) return std::nullopt;
  if (value.ok()) {
    value =
        Decompress(kind == kRecord ? Unseal(key, *value).value_or("") : absl::string_view(*value),
                   kMaxFileBytes);
    if (value.ok() && (kind == kRecord || Digest::Of(*value) == key)) return *std::move(value);
  }
  // It may have been written between the two reads.
  if (lost && Read(kContent, key, false).ok()) return std::nullopt;
  ++damaged_entries_;
  spdlog::warn("dropping the damaged entry {}", key.Hex());
  Changes changes = {{KeyOf(kind, key), ""}};
  if (kind == kContent) changes.push_back({KeyOf(kSize, key), ""});
  Write(std::move(changes));
  return std::nullopt;
}

std::optional<std::string> Store::GetRecord(const Digest& key) {
  return ReadVerified(kRecord, key, true);
}

void Store::PutRecord(const Digest& key, absl::string_view record) {
  const absl::StatusOr<std::string> frame = Compress(record);
  if (frame.ok()) Add({{KeyOf(kRecord, key), Seal(key, *frame)}});
}

std::vector<Digest> Store::RecordKeys(const std::string& start) {
  const std::string prefix = static_cast<char>(kRecord) + start;
  std::set<Digest> keys;
  const auto add = [&](const std::string& name) {
    if (name.starts_with(prefix)) keys.insert(ReadAt<Digest>(name, 1).value_or(Digest()));
  };
  const std::shared_lock database_lock(database_mutex_);
  if (database_ != nullptr) {
    for (const Database::Generation generation : database_->generations())
      std::ranges::for_each(database_->Keys(generation, prefix), add);
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, value] : held_values_) add(name);
  return {keys.begin(), keys.end()};
}

uint64_t Store::ContentSize(const Digest& digest) {
  uint64_t size = 0;
  return absl::SimpleAtoi(Read(kSize, digest, false).value_or(""), &size) ? size : 0;
}

bool Store::HasContent(const Digest& digest) { return Read(kSize, digest, true).ok(); }

std::optional<std::string> Store::GetContent(const Digest& digest) {
  return ReadVerified(kContent, digest, true);
}

void Store::PutContent(const Digest& digest, absl::string_view content) {
  // Reading it back, rather than HasContent(), lets this write replace a damaged copy.
  if (HasContent(digest) && GetContent(digest)) return;
  absl::StatusOr<std::string> frame = Compress(content);
  if (!frame.ok()) return;
  Changes changes = {{KeyOf(kSize, digest), absl::StrCat(content.size())}};
  changes.push_back({KeyOf(kContent, digest), *std::move(frame)});
  Add(std::move(changes));
}

void Store::Scrub(const std::function<bool()>& go_on) {
  const auto with_database = [&](auto work) {
    const std::shared_lock lock(database_mutex_);
    if (database_ != nullptr) work(*database_);
  };
  std::vector<Database::Generation> generations;
  with_database([&](Database& database) {
    database.CheckTables();
    generations = database.generations();
  });
  for (const Database::Generation generation : generations) {
    for (int slice = 0; slice < 512; ++slice) {
      const Kind listed = slice < 256 ? kRecord : kSize;
      std::vector<std::string> keys;
      with_database([&](Database& database) {
        keys = database.Keys(generation, {listed, static_cast<char>(slice)});
      });
      for (const std::string& key : keys) {
        ReadVerified(listed == kRecord ? kRecord : kContent,
                     ReadAt<Digest>(key, 1).value_or(Digest()), false);
        if (!go_on()) return;
      }
    }
  }
  Settle();
}

absl::Status Store::CopyTo(const std::string& directory) {
  const std::shared_lock lock(database_mutex_);
  if (const std::string problem = Problem(); !problem.empty())
    return absl::FailedPreconditionError("the store cannot write: " + problem);
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  CUBINET_RETURN_IF_ERROR(database_->CopyTo(JoinPath(directory, "db")));
  return WriteFormat(directory);
}

}  // namespace cubinet
