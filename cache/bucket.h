#pragma once

#include <map>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "cache/store.h"
#include "cache/verified_objects.h"
#include "core/base/mutex.h"

namespace cubinet {

// The cache that a fleet shares. Any node may write any entry at any time, so nodes share no lock.
// While the bucket fails, reads find nothing at once, and writes wait as keys, up to a bound.
// Thread-safe.
//
// Format 1 is cache/v1/records/XX/KEY and cache/v1/content/XX/DIGEST, as VerifiedObjects writes
// them.
class Bucket {
 public:
  // What is to be written is read from `store` when its turn comes.
  Bucket(VerifiedObjects& objects, Store& store);
  ~Bucket();

  std::optional<std::string> GetRecord(const Digest& key);
  std::optional<std::string> GetContent(const Digest& digest);
  absl::StatusOr<std::vector<Digest>> RecordKeys(const std::string& hex_start);
  void SendRecord(const Digest& key);
  // For a record that many requests rewrite, and whose older value does no harm. Some stores take
  // one write a second to a name. So if it was just sent, it goes later, and nobody waits for that.
  void SendHint(const Digest& key);
  void SendContent(const Digest& digest);
  // Waits until all that was sent so far is there, or the bucket fails, or the time is up. True in
  // the first case. Without `with_backlog` it does not wait for what an outage has left over.
  bool AwaitSent(std::chrono::seconds limit, bool with_backlog);

  // Empty while it works.
  std::string Problem() const;
  uint64_t backlog() const;

 private:
  struct Item {
    bool is_record;
    Digest key;
    int failures = 0;
  };

  using Clock = std::chrono::steady_clock;

  struct SentHint {
    Clock::time_point again_from;
    bool has_changed = false;
  };

  std::optional<std::string> ValueOf(absl::StatusOr<std::string> answer);
  void NoteHealth(const absl::Status& status);
  void Enqueue(const Item& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsUploadedUpTo(uint64_t last, bool with_backlog) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The first of `waiting_` that may be uploaded now.
  std::map<uint64_t, Item>::iterator NextItem() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SendChangedHints(bool even_early) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Upload(const Item& item);
  absl::Status Probe();
  void RunUploader();
  void RunUpkeep();

  VerifiedObjects& objects_;
  Store& store_;
  mutable Mutex mutex_;
  CondVar changed_;
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  // Items are numbered from 1 in the order of their sending. This is the last number given out.
  uint64_t sent_ ABSL_GUARDED_BY(mutex_) = 0;
  // Items up to this number were sent before the last outage ended. Later ones are uploaded first,
  // since calls are waiting for them.
  uint64_t backlog_end_ ABSL_GUARDED_BY(mutex_) = 0;
  // A failed item gets a new number, so this tells AwaitSent() that it is not there yet.
  uint64_t failed_uploads_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, Item> waiting_ ABSL_GUARDED_BY(mutex_);
  // The numbers of the items that wait or are being uploaded.
  std::set<uint64_t> unfinished_ ABSL_GUARDED_BY(mutex_);
  // Two writes of one record at once could arrive in the wrong order.
  std::set<Digest> uploading_ ABSL_GUARDED_BY(mutex_);
  // Content that was sent lately, and need not be sent again. It is forgotten now and then, so that
  // the bucket's copy is renewed before a lifecycle rule removes it.
  std::set<Digest> sent_content_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point forget_content_at_ ABSL_GUARDED_BY(mutex_);
  std::map<Digest, SentHint> sent_hints_ ABSL_GUARDED_BY(mutex_);
  // These come last, so that they are joined before what they use is destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace cubinet
