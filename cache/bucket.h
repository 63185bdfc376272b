#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "cache/store.h"
#include "cache/verified_objects.h"

namespace cubinet {

// The cache that a fleet shares. Any node may write any entry at any time, so there is no lock.
// While the bucket fails, reads find nothing at once, and writes wait as keys, up to a bound.
// Thread-safe.
//
// Format 1 is cache/v1/records/XX/KEY and cache/v1/content/XX/DIGEST, as VerifiedObjects writes them.
class Bucket {
 public:
  // What is to be written is read from `store` when its turn comes.
  Bucket(VerifiedObjects& objects, Store& store);
  ~Bucket();

  std::optional<std::string> GetRecord(const Digest& key);
  std::optional<std::string> GetContent(const Digest& digest);
  absl::StatusOr<std::vector<Digest>> RecordKeys(const std::string& hex_start);
  void SendRecord(const Digest& key) { Send({true, key}); }
  void SendContent(const Digest& digest) { Send({false, digest}); }
  // Waits until all that was sent so far is there, or the bucket fails, or the time is up. True in
  // the first case.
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

  void Send(const Item& item);
  std::optional<std::string> Found(absl::StatusOr<std::string> answer);
  void Note(const absl::Status& status);
  absl::Status Upload(const Item& item);
  void Work();
  void Probe();

  VerifiedObjects& objects_;
  Store& store_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  absl::Status problem_;
  bool closing_ = false;
  // By the order of their sending.
  uint64_t sent_ = 0;
  // Those up to here were sent before the last outage ended, and let later ones pass.
  uint64_t backlog_end_ = 0;
  std::map<uint64_t, Item> waiting_;
  std::set<uint64_t> unfinished_;
  std::set<Digest> recent_content_;
  std::chrono::steady_clock::time_point last_content_;
  std::vector<std::jthread> threads_;
};

}  // namespace cubinet
