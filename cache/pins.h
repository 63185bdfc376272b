#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cache/verified_objects.h"
#include "core/base/mutex.h"
#include "core/types/release.h"

namespace cubinet {

// The named releases. service.proto has the contracts. Thread-safe.
//
// Unlike the cache they cannot be made again, so they lie apart from it, where no eviction or
// repair reaches them: in the data folder or, for a fleet, in the bucket.
//
// Format 1, as VerifiedObjects writes it:
//   pins/v1/content/XX/DIGEST
//   pins/v1/names/NAMESPACE/NAME, and the same in copies/, a record of these lines:
//     "pinned" or "removed", the index's digest, and the seconds since 1970, with spaces between
//     one digest of its content on each further line
//
// The record of a removed release stays, so that its name is never given to another.
class Pins {
 public:
  struct CacheHooks {
    // These read content from the cache, and write content into it.
    std::function<std::optional<std::string>(const Digest&)> find;
    std::function<void(const Digest&, absl::string_view)> keep;
    // Called when the size of the pins may have changed, and once at the start.
    std::function<void()> changed;
  };

  Pins(VerifiedObjects& objects, CacheHooks hooks);

  // Gets a new index, and how many of its bytes were pinned under that name before.
  using IndexCheck = std::function<absl::Status(const std::string& index, size_t pinned_bytes)>;

  absl::Status Add(const Release& release, std::vector<Digest> code, const IndexCheck& check);
  absl::Status Remove(const ReleaseName& name);
  absl::StatusOr<std::vector<Release>> List(const std::optional<ReleaseName>& only);
  std::optional<std::string> GetContent(const Digest& digest);

  // Frees what no release needs, and mends from the cache what is damaged. What it cannot mend is a
  // problem until that is pinned again.
  void Scrub(const std::function<bool()>& go_on);
  std::vector<std::string> Problems() const;

  // Runs `work`, during which this node adds, removes and mends no release.
  absl::Status WhileUnchanged(const std::function<absl::Status()>& work);

 private:
  struct Pin {
    Release release;
    bool removed = false;
    // The digests of its code and of its index.
    std::vector<Digest> content;
  };

  absl::StatusOr<Pin> Read(const ReleaseName& name);
  // `damaged` gets the reason for each that cannot be read, by its name.
  absl::StatusOr<std::vector<Pin>> ReadAll(std::map<std::string, std::string>& damaged);
  absl::Status MendRecords(const ReleaseName& name);
  absl::Status Write(const Pin& pin);
  absl::Status WriteRemoval(const Release& release);
  // Copies from the cache what is absent or, with `verify`, damaged.
  absl::Status Fill(const Pin& pin, bool verify);
  // Moves those that no release needs to the cache.
  absl::Status DeleteUnused(std::set<Digest> unused);

  VerifiedObjects& objects_;
  const CacheHooks hooks_;
  // Serialises this node's changes to the stored releases, and is taken before `mutex_`. It does
  // not hold up the other nodes of a fleet, so each change checks afterwards what they did.
  Mutex write_mutex_;
  mutable Mutex mutex_;
  // What the last scrub could not mend, by the name of the release.
  std::map<std::string, std::string> problems_ ABSL_GUARDED_BY(mutex_);
  // Each release as it was last looked up, to be served while the bucket fails.
  std::map<std::string, Release> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
