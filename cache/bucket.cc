#include "cache/bucket.h"

#include <spdlog/spdlog.h>

#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kRecords = "cache/v1/records";
constexpr const char* kContent = "cache/v1/content";
constexpr const char* kProbe = "cache/v1/probe";
constexpr int kUploaders = 16;
constexpr int kMaxFailures = 4;
constexpr size_t kMaxBacklog = 500'000;
constexpr size_t kMaxRecent = 256;
constexpr std::chrono::seconds kProbeInterval{1};

}  // namespace

Bucket::Bucket(VerifiedObjects& objects, Store& store) : objects_(objects), store_(store) {
  threads_.emplace_back(&Bucket::Probe, this);
  for (int i = 0; i < kUploaders; ++i) threads_.emplace_back(&Bucket::Work, this);
}

Bucket::~Bucket() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

void Bucket::Note(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  if (problem_.ok() && !status.ok())
    spdlog::error("working without the bucket: {}", std::string(status.message()));
  if (!problem_.ok() && status.ok()) spdlog::info("the bucket works again");
  if (!problem_.ok()) backlog_end_ = sent_;
  problem_ = status;
  changed_.notify_all();
}

std::optional<std::string> Bucket::Found(absl::StatusOr<std::string> answer) {
  if (answer.ok()) return *std::move(answer);
  if (absl::IsUnavailable(answer.status())) Note(answer.status());

  return std::nullopt;
}

std::optional<std::string> Bucket::GetRecord(const Digest& key) {
  return Problem().empty() ? Found(objects_.GetRecord(VerifiedObjects::NameOf(kRecords, key))) : std::nullopt;
}

std::optional<std::string> Bucket::GetContent(const Digest& digest) {
  std::optional<std::string> content =
      Problem().empty() ? Found(objects_.GetContent(kContent, digest)) : std::nullopt;
  if (const std::scoped_lock lock(mutex_); !content) recent_content_.erase(digest);
  return content;
}

absl::StatusOr<std::vector<Digest>> Bucket::RecordKeys(const std::string& hex_start) {
  CUBINET_ASSIGN_OR_RETURN(
      const std::vector<std::string> names,
      objects_.unverified().List(absl::StrCat(kRecords, "/", hex_start.substr(0, 2)), hex_start));
  std::vector<Digest> keys;
  for (const std::string& name : names) {
    if (const absl::StatusOr<Digest> key = Digest::FromHex(name); key.ok()) keys.push_back(*key);
  }
  return keys;
}

void Bucket::Send(const Item& item) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= kMaxBacklog) return;
  // One miss puts its artifact twice: as its last stage's output, and as its result.
  if (!item.is_record && problem_.ok()) {
    const auto now = std::chrono::steady_clock::now();
    if (now - std::exchange(last_content_, now) > kProbeInterval ||
        recent_content_.size() > kMaxRecent)
      recent_content_.clear();
    if (!recent_content_.insert(item.key).second) return;
  }
  waiting_[++sent_] = item;
  unfinished_.insert(sent_);
  changed_.notify_all();
}

bool Bucket::AwaitSent(std::chrono::seconds limit, bool with_backlog) {
  std::unique_lock lock(mutex_);
  const bool in_time = changed_.wait_for(lock, limit, [&, last = sent_] {
    const auto first = unfinished_.upper_bound(with_backlog ? 0 : backlog_end_);
    return !problem_.ok() || first == unfinished_.end() || *first > last;
  });
  return in_time && problem_.ok();
}

absl::Status Bucket::Upload(const Item& item) {
  const auto& [is_record, key, failures] = item;
  const std::optional<std::string> value =
      is_record ? store_.GetRecord(key) : store_.GetContent(key);
  if (!value) return absl::OkStatus();
  return is_record ? objects_.PutRecord(VerifiedObjects::NameOf(kRecords, key), *value)
                   : objects_.PutContent(kContent, key, *value);
}

void Bucket::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || (problem_.ok() && !waiting_.empty()); });
    if (closing_) return;
    const auto fresh = waiting_.upper_bound(backlog_end_);
    const auto next = waiting_.extract(fresh != waiting_.end() ? fresh : waiting_.begin());
    lock.unlock();
    const absl::Status status = Upload(next.mapped());
    if (!status.ok()) Note(status);
    lock.lock();
    unfinished_.erase(next.key());
    // One that the bucket never takes is given up.
    if (!status.ok() && ++next.mapped().failures < kMaxFailures)
      waiting_[*unfinished_.insert(++sent_).first] = next.mapped();
    changed_.notify_all();
  }
}

// Only this thread tries a bucket that has failed, so no request waits for one twice.
void Bucket::Probe() {
  for (bool due = true;;) {
    if (due) Note(objects_.PutRecord(kProbe, ""));
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, kProbeInterval, [&] { return closing_; })) return;
    due = !problem_.ok();
  }
}

std::string Bucket::Problem() const {
  const std::scoped_lock lock(mutex_);
  return std::string(problem_.message());
}

uint64_t Bucket::backlog() const {
  const std::scoped_lock lock(mutex_);
  return unfinished_.size();
}

}  // namespace cubinet
