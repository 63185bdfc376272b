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
  threads_.emplace_back(&Bucket::RunProbe, this);
  for (int i = 0; i < kUploaders; ++i) threads_.emplace_back(&Bucket::RunUploader, this);
}

Bucket::~Bucket() {
  const MutexLock lock(mutex_);
  closing_ = true;
  changed_.SignalAll();
}

void Bucket::NoteHealth(const absl::Status& status) {
  const MutexLock lock(mutex_);
  if (problem_.ok() && !status.ok())
    spdlog::error("working without the bucket: {}", std::string(status.message()));
  if (!problem_.ok() && status.ok()) spdlog::info("the bucket works again");
  if (!problem_.ok()) backlog_end_ = sent_;
  problem_ = status;
  changed_.SignalAll();
}

std::optional<std::string> Bucket::ValueOf(absl::StatusOr<std::string> answer) {
  if (answer.ok()) return *std::move(answer);
  // An absent or damaged entry is only a miss, and says nothing of the bucket.
  if (absl::IsUnavailable(answer.status())) NoteHealth(answer.status());

  return std::nullopt;
}

std::optional<std::string> Bucket::GetRecord(const Digest& key) {
  if (!Problem().empty()) return std::nullopt;
  return ValueOf(objects_.GetRecord(VerifiedObjects::NameOf(kRecords, key)));
}

std::optional<std::string> Bucket::GetContent(const Digest& digest) {
  std::optional<std::string> content;
  if (Problem().empty()) content = ValueOf(objects_.GetContent(kContent, digest));
  const MutexLock lock(mutex_);
  // The bucket has not got it after all, so the next Send() must not be skipped.
  if (!content) recent_content_.erase(digest);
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
  const MutexLock lock(mutex_);
  if (waiting_.size() >= kMaxBacklog) return;
  // One miss puts its artifact twice: as its last stage's output, and as its result.
  if (!item.is_record && problem_.ok()) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_content_ > kProbeInterval || recent_content_.size() > kMaxRecent)
      recent_content_.clear();
    last_content_ = now;
    if (recent_content_.contains(item.key)) return;
    recent_content_.insert(item.key);
  }
  Enqueue(item);
  changed_.SignalAll();
}

void Bucket::Enqueue(const Item& item) {
  ++sent_;
  waiting_[sent_] = item;
  unfinished_.insert(sent_);
}

bool Bucket::IsUploadedUpTo(uint64_t last, bool with_backlog) const {
  const auto first = unfinished_.upper_bound(with_backlog ? 0 : backlog_end_);
  return first == unfinished_.end() || *first > last;
}

bool Bucket::AwaitSent(std::chrono::seconds limit, bool with_backlog) {
  const MutexLock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  // On a busy node the queue is never empty, so what is sent later is not waited for.
  const uint64_t last = sent_;
  while (problem_.ok() && !IsUploadedUpTo(last, with_backlog)) {
    if (!changed_.WaitUntil(mutex_, deadline)) break;
  }
  return problem_.ok() && IsUploadedUpTo(last, with_backlog);
}

absl::Status Bucket::Upload(const Item& item) {
  const auto& [is_record, key, failures] = item;
  const std::optional<std::string> value =
      is_record ? store_.GetRecord(key) : store_.GetContent(key);
  // The store has lost or evicted it meanwhile, and trying again would not help.
  if (!value) return absl::OkStatus();
  return is_record ? objects_.PutRecord(VerifiedObjects::NameOf(kRecords, key), *value)
                   : objects_.PutContent(kContent, key, *value);
}

void Bucket::RunUploader() {
  const MutexLock lock(mutex_);
  while (true) {
    while (!closing_ && (!problem_.ok() || waiting_.empty())) changed_.Wait(mutex_);
    if (closing_) return;
    auto next = waiting_.upper_bound(backlog_end_);
    if (next == waiting_.end()) next = waiting_.begin();
    const uint64_t number = next->first;
    Item item = next->second;
    waiting_.erase(next);
    absl::Status status;
    {
      const MutexUnlock unlock(mutex_);
      status = Upload(item);
      if (!status.ok()) NoteHealth(status);
    }
    unfinished_.erase(number);
    if (!status.ok()) {
      ++item.failures;
      // Each failure counts as an outage, so an item that the bucket never takes is given up.
      if (item.failures < kMaxFailures) Enqueue(item);
    }
    changed_.SignalAll();
  }
}

// Only this thread tries a bucket that has failed, so no request waits for one twice.
void Bucket::RunProbe() {
  bool due = true;
  while (true) {
    if (due) NoteHealth(objects_.PutRecord(kProbe, ""));
    const MutexLock lock(mutex_);
    const auto deadline = std::chrono::steady_clock::now() + kProbeInterval;
    while (!closing_) {
      if (!changed_.WaitUntil(mutex_, deadline)) break;
    }
    if (closing_) return;
    due = !problem_.ok();
  }
}

std::string Bucket::Problem() const {
  const MutexLock lock(mutex_);
  return std::string(problem_.message());
}

uint64_t Bucket::backlog() const {
  const MutexLock lock(mutex_);
  return unfinished_.size();
}

}  // namespace cubinet
