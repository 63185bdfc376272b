#include "cache/cache.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "cache/backup.h"
#include "core/base/files.h"
#include "core/base/in_order.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

constexpr size_t kMinSecretBytes = 32;
constexpr size_t kReadsAtOnce = 16;
// Smaller content never waits for memory.
constexpr uint64_t kLargeContentBytes = uint64_t{2} << 20;
constexpr std::chrono::seconds kShareLimit{5};

absl::StatusOr<std::unique_ptr<VerifiedObjects>> OpenObjects(const CacheSettings& settings,
                                                             MemoryBudget& reading) {
  if (settings.bucket.empty() != settings.bucket_key_file.empty())
    return Rejected("--bucket and --bucket-key-file go together");
  if (settings.bucket.empty())
    return std::make_unique<VerifiedObjects>(FolderObjects(settings.data_dir),
                                             std::vector<std::string>{""}, reading);
  CUBINET_ASSIGN_OR_RETURN(const std::string lines, ReadUserText(settings.bucket_key_file));
  std::vector<std::string> secrets = absl::StrSplit(lines, '\n', absl::SkipWhitespace());
  for (std::string& secret : secrets) absl::StripAsciiWhitespace(&secret);
  if (secrets.empty() || std::ranges::any_of(secrets, [](const std::string& secret) {
        return secret.size() < kMinSecretBytes;
      })) {
    return Rejected(settings.bucket_key_file, " must hold keys of ", kMinSecretBytes,
                    " characters or more; `openssl rand -hex 32` makes one");
  }
  CUBINET_ASSIGN_OR_RETURN(std::unique_ptr<ObjectStore> objects, S3Objects(settings.bucket));
  return std::make_unique<VerifiedObjects>(std::move(objects), std::move(secrets), reading);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Cache>> Cache::Open(const CacheSettings& settings) {
  std::unique_ptr<Cache> cache(new Cache(settings));
  CUBINET_ASSIGN_OR_RETURN(cache->objects_, OpenObjects(settings, cache->reading_));
  CUBINET_ASSIGN_OR_RETURN(cache->store_, Store::Open(settings.data_dir, settings.max_bytes));
  if (!settings.bucket.empty())
    cache->bucket_ = std::make_unique<Bucket>(*cache->objects_, *cache->store_);
  // A crash during a backup leaves one behind.
  RemoveCheckpoint(settings.data_dir);
  Cache& self = *cache;
  cache->pins_ = std::make_unique<Pins>(
      *cache->objects_,
      Pins::CacheHooks{
          .find = [&self](const Digest& digest) { return self.GetContent(digest); },
          .keep = [&self](const Digest& digest,
                          absl::string_view content) { self.PutContent(digest, content); },
          .changed =
              [&self] {
                const uint64_t bytes = DiskUsage(JoinPath(self.data_dir_, "pins"));
                self.pinned_bytes_ = bytes;
                self.store_->Reserve(bytes);
              }});
  return cache;
}

std::optional<std::string> Cache::GetRecord(const Digest& key, bool* from_bucket) {
  std::optional<std::string> record = store_->GetRecord(key);
  if (record || bucket_ == nullptr) return record;
  record = bucket_->GetRecord(key);
  if (record) store_->PutRecord(key, *record);
  if (from_bucket != nullptr) *from_bucket = record.has_value();
  return record;
}

std::optional<std::string> Cache::GetLatestRecord(const Digest& key) {
  return bucket_ != nullptr ? bucket_->GetRecord(key) : store_->GetRecord(key);
}

absl::StatusOr<std::vector<Digest>> Cache::RecordKeys(const std::string& hex_start) {
  if (bucket_ != nullptr) return bucket_->RecordKeys(hex_start);
  return store_->RecordKeys(absl::HexStringToBytes(hex_start));
}

void Cache::PutRecord(const Digest& key, absl::string_view record) {
  store_->PutRecord(key, record);
  if (bucket_ != nullptr) bucket_->SendRecord(key);
}

void Cache::PutHint(const Digest& key, absl::string_view record) {
  store_->PutRecord(key, record);
  if (bucket_ != nullptr) bucket_->SendHint(key);
}

std::optional<std::string> Cache::GetContent(const Digest& digest) {
  // RocksDB's buffer, the frame and the content are there together.
  const uint64_t size = store_->ContentSize(digest);
  MemoryBudget::Lease lease = size > kLargeContentBytes ? reading_.AwaitLease(3 * size) : nullptr;
  std::optional<std::string> content = store_->GetContent(digest);
  if (content) return content;
  // The bucket and the pins lease from the same budget, and waiting with a lease could deadlock.
  lease = nullptr;
  if (bucket_ != nullptr) content = bucket_->GetContent(digest);
  // A fleet's pins lie in the bucket, so asking them during an outage would only wait.
  if (!content && !BucketFails()) content = pins_->GetContent(digest);
  if (content) store_->PutContent(digest, *content);
  return content;
}

void Cache::PutContent(const Digest& digest, absl::string_view content) {
  store_->PutContent(digest, content);
  if (bucket_ != nullptr) bucket_->SendContent(digest);
}

std::vector<Digest> Cache::Missing(std::vector<Digest> digests) {
  std::erase_if(digests, [&](const Digest& digest) { return store_->HasContent(digest); });
  if (bucket_ == nullptr) return digests;
  std::vector<Digest> missing;
  ProduceInOrder(
      digests.size(), kReadsAtOnce,
      [&](size_t index) {
        const std::optional<std::string> content = bucket_->GetContent(digests[index]);
        if (content) store_->PutContent(digests[index], *content);
        return content.has_value();
      },
      [&](size_t index, bool found) {
        if (!found) missing.push_back(digests[index]);
        return true;
      });
  return missing;
}

bool Cache::Share() {
  return bucket_ == nullptr || bucket_->AwaitSent(kShareLimit, /*with_backlog=*/false);
}

void Cache::ShareAll(std::chrono::seconds limit) {
  if (bucket_ != nullptr) bucket_->AwaitSent(limit, /*with_backlog=*/true);
}

std::vector<std::string> Cache::NodeTokens() const {
  return bucket_ == nullptr ? std::vector<std::string>() : objects_->TokensFor("node-token/1");
}

void Cache::Scrub(const std::function<bool()>& go_on) {
  store_->Scrub(go_on);
  pins_->Scrub(go_on);
}

absl::Status Cache::Backup(const std::string& folder) {
  if (bucket_ != nullptr)
    return Rejected(
        "a node of a fleet holds nothing of its own; back up the bucket's pins/ and its key");
  return MakeBackup(*store_, *pins_, data_dir_, folder);
}

std::vector<std::string> Cache::Problems() const {
  std::vector<std::string> problems = pins_->Problems();
  const auto add = [&](const char* what, const std::string& problem) {
    if (!problem.empty()) problems.push_back(what + problem);
  };
  add("new results are not being stored: ", store_->Problem());
  if (bucket_ != nullptr) add("working without the bucket: ", bucket_->Problem());
  if (bucket_ != nullptr && pinned_bytes_ != 0)
    problems.emplace_back(
        "the data folder has releases from before --bucket; pin them again, and delete its pins/");
  if (pinned_bytes_ > store_->max_bytes() / 4 * 3)
    problems.emplace_back(
        "pinned releases take more than three quarters of --max-size, which is then exceeded");
  return problems;
}

std::map<std::string, uint64_t> Cache::Counters() const {
  return {{"damaged_entries", store_->damaged_entries() + objects_->damaged()},
          {"evicted_bytes", store_->evicted_bytes()},
          {"disk_bytes", store_->disk_bytes() + pinned_bytes_},
          {"disk_limit_bytes", store_->max_bytes()},
          {"pinned_bytes", pinned_bytes_},
          {"bucket_backlog", bucket_ != nullptr ? bucket_->backlog() : 0}};
}

}  // namespace cubinet
