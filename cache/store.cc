#include "cache/store.h"

#include <spdlog/spdlog.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "cache/data_folder.h"
#include "core/base/byte_reader.h"
#include "core/base/compression.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/types/sealed.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;
constexpr uint64_t kGenerations = 20;
constexpr uint64_t kMaxHeldBytes = uint64_t{256} << 20;
// This bounds the memory of `used_`. Forgetting a use only means that its mark is written again.
constexpr size_t kMaxRememberedUses = 2'000'000;
// What a change is taken to cost besides its value.
constexpr uint64_t kChangeOverheadBytes = 80;

absl::Status WriteFormat(const std::string& directory) {
  const std::string path = JoinPath(directory, "FORMAT");
  const std::string format = absl::StrCat(kFormatName, kFormatVersion, "\n");
  if (ReadFile(path).value_or("") == format) return absl::OkStatus();
  return ReplaceFile(path, format, {.durable = true});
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
  // A disk that takes no writes is no reason not to serve. The upkeep thread keeps trying it.
  const absl::Status opened = store->Reopen();
  if (!opened.ok()) spdlog::error("the store cannot write: {}", opened.ToString());
  {
    const MutexLock problem_lock(store->mutex_);
    store->problem_ = opened;
  }
  store->upkeep_ = std::thread(&Store::RunUpkeep, store.get());
  return store;
}

Store::~Store() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  upkeep_changed_.SignalAll();
  upkeep_.join();
}

std::string Store::KeyOf(Kind kind, const Digest& digest) {
  return std::string(1, kind).append(digest.bytes().data(), Digest::kSize);
}

uint64_t Store::SizeOf(const Changes& changes) {
  uint64_t size = 0;
  for (const Database::Change& change : changes) size += kChangeOverheadBytes + change.value.size();
  return size;
}

absl::StatusOr<std::string> Store::Read(Kind kind, const Digest& key, bool is_use) {
  const std::string name = KeyOf(kind, key);
  {
    const MutexLock lock(mutex_);
    if (const auto held = held_values_.find(name); held != held_values_.end()) {
      if (held->second->empty()) return absl::NotFoundError("");
      return *held->second;
    }
  }
  Database::Found found{};
  {
    const ReaderLock lock(database_mutex_);
    if (database_ == nullptr) return absl::NotFoundError("");
    CUBINET_ASSIGN_OR_RETURN(found, database_->Get(name));
  }
  // A mark counts only for the generations before its own, so it would do nothing for an entry of
  // the newest.
  if (is_use && !found.in_newest) NoteUse(key);
  return std::move(found.value);
}

void Store::NoteUse(const Digest& key) {
  Changes mark = {{KeyOf(kUsed, key), "1"}};
  {
    const MutexLock lock(mutex_);
    if (used_.size() > kMaxRememberedUses) used_.clear();
    if (!problem_.ok()) return;
    const bool is_first_use = used_.insert(*ReadAt<uint64_t>(key.bytes(), 0)).second;
    if (!is_first_use) return;
    unchecked_bytes_ += SizeOf(mark);
  }
  Write(std::move(mark));
}

void Store::Write(Changes changes) {
  // This is held to the end, so that Recover() cannot finish between the check for a problem and
  // the holding of the changes, which would then never be written.
  const ReaderLock database_lock(database_mutex_);
  absl::Status status;
  if (Problem().empty()) {
    status = database_->Write(changes);
    if (status.ok()) return;
    spdlog::error("the store cannot write: {}", status.ToString());
  }
  const MutexLock lock(mutex_);
  problem_.Update(status);
  HoldInMemory(std::move(changes));
}

void Store::HoldInMemory(Changes changes) {
  held_bytes_ += SizeOf(changes);
  held_.push_back(std::move(changes));
  for (const Database::Change& change : held_.back()) held_values_[change.key] = &change.value;
  // The newest write stays, however large, so that its caller can read it back.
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
    const MutexLock lock(mutex_);
    // Writers that outran eviction would take the store far past its limit.
    while (unchecked_bytes_ >= 2 * generation_bytes_) upkeep_changed_.Wait(mutex_);
    unchecked_bytes_ += SizeOf(changes);
  }
  Write(std::move(changes));
  const MutexLock lock(mutex_);
  if (unchecked_bytes_ >= generation_bytes_ / 2) upkeep_changed_.SignalAll();
}

std::string Store::Problem() const {
  const MutexLock lock(mutex_);
  return problem_.ok() ? "" : problem_.ToString();
}

std::optional<std::string> Store::ReadVerified(Kind kind, const Digest& key, bool is_use) {
  absl::StatusOr<std::string> value = Read(kind, key, is_use);
  // A size and its content are written together, so a size alone means that the content was lost.
  const bool lost = absl::IsNotFound(value.status()) && kind == kContent &&
                    Read(kSize, key, /*is_use=*/false).ok();
  // A disk that fails for a moment has damaged nothing.
  if (!value.ok() && !lost && !absl::IsDataLoss(value.status())) return std::nullopt;
  if (value.ok()) {
    // A record is verified by its seal, and content by its digest.
    absl::string_view frame = *value;
    if (kind == kRecord) frame = Unseal(key, *value).value_or("");
    value = Decompress(frame, kMaxFileBytes);
    if (value.ok() && (kind == kRecord || Digest::Of(*value) == key)) return *std::move(value);
  }
  // It may have been written between the two reads.
  if (lost && Read(kContent, key, /*is_use=*/false).ok()) return std::nullopt;
  ++damaged_entries_;
  spdlog::warn("dropping the damaged entry {}", key.Hex());
  Changes changes = {{KeyOf(kind, key), ""}};
  if (kind == kContent) changes.push_back({KeyOf(kSize, key), ""});
  Write(std::move(changes));
  return std::nullopt;
}

std::optional<std::string> Store::GetRecord(const Digest& key) {
  return ReadVerified(kRecord, key, /*is_use=*/true);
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
  const ReaderLock database_lock(database_mutex_);
  if (database_ != nullptr) {
    for (const Database::Generation generation : database_->generations())
      std::ranges::for_each(database_->Keys(generation, prefix), add);
  }
  const MutexLock lock(mutex_);
  for (const auto& [name, value] : held_values_) add(name);
  return {keys.begin(), keys.end()};
}

uint64_t Store::ContentSize(const Digest& digest) {
  uint64_t size = 0;
  const std::string text = Read(kSize, digest, /*is_use=*/false).value_or("");
  if (!absl::SimpleAtoi(text, &size)) return 0;
  return size;
}

bool Store::HasContent(const Digest& digest) { return Read(kSize, digest, /*is_use=*/true).ok(); }

std::optional<std::string> Store::GetContent(const Digest& digest) {
  return ReadVerified(kContent, digest, /*is_use=*/true);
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

// Content is listed by its size entry, which is small.
std::vector<std::string> Store::SlicePrefixes() {
  std::vector<std::string> prefixes;
  for (const Kind kind : {kRecord, kSize}) {
    for (int first_byte = 0; first_byte < 256; ++first_byte)
      prefixes.push_back(std::string{kind, static_cast<char>(first_byte)});
  }
  return prefixes;
}

void Store::Scrub(const std::function<bool()>& go_on) {
  // A scrub is slow, so it takes the lock for one step at a time and lets Reopen() in between.
  const auto with_database = [&](auto work) {
    const ReaderLock lock(database_mutex_);
    if (database_ != nullptr) work(*database_);
  };
  std::vector<Database::Generation> generations;
  with_database([&](Database& database) {
    database.CheckTables();
    generations = database.generations();
  });
  for (const Database::Generation generation : generations) {
    for (const std::string& prefix : SlicePrefixes()) {
      std::vector<std::string> keys;
      with_database([&](Database& database) { keys = database.Keys(generation, prefix); });
      const Kind kind = prefix[0] == kRecord ? kRecord : kContent;
      for (const std::string& key : keys) {
        // Counting this as a use would keep every entry from eviction.
        ReadVerified(kind, ReadAt<Digest>(key, 1).value_or(Digest()), /*is_use=*/false);
        if (!go_on()) return;
      }
    }
  }
  // The reads have only noted which generations are damaged. The upkeep thread rewrites them.
  Settle();
}

absl::Status Store::CopyTo(const std::string& directory) {
  const ReaderLock lock(database_mutex_);
  if (const std::string problem = Problem(); !problem.empty())
    return absl::FailedPreconditionError("the store cannot write: " + problem);
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  CUBINET_RETURN_IF_ERROR(database_->CopyTo(JoinPath(directory, "db")));
  return WriteFormat(directory);
}

}  // namespace cubinet
