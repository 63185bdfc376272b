#include "cache/bucket.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kRecords = "cache/v1/records";
constexpr const char* kContent = "cache/v1/content";
constexpr const char* kProbe = "cache/v1/probe";
constexpr const char* kAbsent = "cache/v1/absent";
constexpr int kUploaders = 16;
constexpr int kMaxFailures = 4;
constexpr size_t kMaxBacklog = 500'000;
constexpr size_t kMaxSentContent = 100'000;
constexpr std::chrono::hours kContentMemory{1};
constexpr std::chrono::seconds kHintInterval{2};
constexpr std::chrono::seconds kProbeInterval{1};

}  // namespace

Bucket::Bucket(VerifiedObjects& objects, Store& store) : objects_(objects), store_(store) {
  threads_.emplace_back(&Bucket::RunUpkeep, this);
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
  // An absent, damaged or throttled entry is only a miss, and says nothing of the others.
  if (absl::IsUnavailable(answer.status()) && !IsThrottled(answer.status()))
    NoteHealth(answer.status());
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
  // The bucket has not got it after all, so the next SendContent() must not be skipped.
  if (!content) sent_content_.erase(digest);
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

void Bucket::SendRecord(const Digest& key) {
  const MutexLock lock(mutex_);
  Enqueue({.is_record = true, .key = key});
}

void Bucket::SendHint(const Digest& key) {
  const MutexLock lock(mutex_);
  const auto [hint, is_new] = sent_hints_.emplace(key, SentHint{Clock::now() + kHintInterval});
  hint->second.has_changed = !is_new;
  if (is_new) Enqueue({.is_record = true, .key = key});
}

void Bucket::SendChangedHints(bool even_early) {
  const Clock::time_point now = Clock::now();
  for (auto& [key, hint] : sent_hints_) {
    if (!hint.has_changed || (now < hint.again_from && !even_early)) continue;
    hint = {now + kHintInterval};
    Enqueue({.is_record = true, .key = key});
  }
  std::erase_if(sent_hints_, [&](const auto& sent) { return now >= sent.second.again_from; });
}

void Bucket::SendContent(const Digest& digest) {
  const MutexLock lock(mutex_);
  if (Clock::now() > forget_content_at_ || sent_content_.size() > kMaxSentContent) {
    sent_content_.clear();
    forget_content_at_ = Clock::now() + kContentMemory;
  }
  if (sent_content_.insert(digest).second) Enqueue({.is_record = false, .key = digest});
}

void Bucket::Enqueue(const Item& item) {
  // An item that the bucket never takes would otherwise cause one outage after another.
  if (waiting_.size() >= kMaxBacklog || item.failures >= kMaxFailures) {
    sent_content_.erase(item.key);
    return;
  }
  ++sent_;
  waiting_[sent_] = item;
  unfinished_.insert(sent_);
  changed_.SignalAll();
}

bool Bucket::IsUploadedUpTo(uint64_t last, bool with_backlog) const {
  const auto first = unfinished_.upper_bound(with_backlog ? 0 : backlog_end_);
  return first == unfinished_.end() || *first > last;
}

bool Bucket::AwaitSent(std::chrono::seconds limit, bool with_backlog) {
  const MutexLock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  if (with_backlog) SendChangedHints(/*even_early=*/true);
  // On a busy node the queue is never empty, so what is sent later is not waited for.
  const uint64_t last = sent_;
  const uint64_t failed_before = failed_uploads_;
  while (problem_.ok() && !IsUploadedUpTo(last, with_backlog)) {
    if (!changed_.WaitUntil(mutex_, deadline)) break;
  }
  return problem_.ok() && failed_uploads_ == failed_before && IsUploadedUpTo(last, with_backlog);
}

absl::Status Bucket::Upload(const Item& item) {
  const auto& [is_record, key, failures] = item;
  const std::optional<std::string> value =
      is_record ? store_.GetRecord(key) : store_.GetContent(key);
  // The store has lost or evicted it meanwhile, and trying again would not help.
  if (!value) {
    const MutexLock lock(mutex_);
    sent_content_.erase(key);
    return absl::OkStatus();
  }
  return is_record ? objects_.PutRecord(VerifiedObjects::NameOf(kRecords, key), *value)
                   : objects_.PutContent(kContent, key, *value);
}

std::map<uint64_t, Bucket::Item>::iterator Bucket::NextItem() {
  for (const auto& first : {waiting_.upper_bound(backlog_end_), waiting_.begin()}) {
    for (auto item = first; item != waiting_.end(); ++item) {
      if (!uploading_.contains(item->second.key)) return item;
    }
  }
  return waiting_.end();
}

void Bucket::RunUploader() {
  const MutexLock lock(mutex_);
  while (true) {
    while (!closing_ && (!problem_.ok() || NextItem() == waiting_.end())) changed_.Wait(mutex_);
    if (closing_) return;
    const auto next = waiting_.extract(NextItem());
    Item& item = next.mapped();
    uploading_.insert(item.key);
    absl::Status status;
    {
      const MutexUnlock unlock(mutex_);
      status = Upload(item);
      if (!status.ok() && !IsThrottled(status)) NoteHealth(status);
    }
    uploading_.erase(item.key);
    unfinished_.erase(next.key());
    if (!status.ok()) {
      ++failed_uploads_;
      if (++item.failures == kMaxFailures)
        spdlog::warn("gave up an upload to the bucket: {}", std::string(status.message()));
      Enqueue(item);
    }
    changed_.SignalAll();
  }
}

// A write alone would pass where every miss fails, as it does without the right to list.
absl::Status Bucket::Probe() {
  absl::Status read = objects_.GetRecord(kAbsent).status();
  if (absl::IsUnavailable(read) && !IsThrottled(read)) return read;
  // All nodes write this one name.
  const absl::Status written = objects_.PutRecord(kProbe, "");
  return IsThrottled(written) ? absl::OkStatus() : written;
}

// Only this thread tries a bucket that has failed, so no request waits for one twice.
void Bucket::RunUpkeep() {
  bool due = true;
  while (true) {
    if (due) NoteHealth(Probe());
    const MutexLock lock(mutex_);
    const auto deadline = Clock::now() + kProbeInterval;
    while (!closing_) {
      if (!changed_.WaitUntil(mutex_, deadline)) break;
    }
    if (closing_) return;
    SendChangedHints(/*even_early=*/false);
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
