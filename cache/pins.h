#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cache/store.h"
#include "proto/release.h"

namespace cubinet {

// The releases whose content the store must keep. service.proto has the contracts. Thread-safe.
//
// Unlike the cache they cannot be made again, so each is a file of its own, written durably.
// pins/NAMESPACE/NAME has the lines below, then the SHA-256 of those in hexadecimal:
//   cubinet-pin 1
//   "pinned" or "removed", the index's digest, and the seconds since 1970, with spaces between
//   one digest of code on each further line
class Pins {
 public:
  Pins(const std::string& data_dir, Store& store);

  absl::Status Add(const Release& release, std::vector<Digest> code);
  absl::Status Remove(const ReleaseName& name);
  absl::StatusOr<std::vector<Release>> List(const std::optional<ReleaseName>& only) const;

 private:
  struct Pin {
    Release release;
    bool removed = false;
    std::vector<Digest> code;
  };

  std::string PathOf(const ReleaseName& name) const;
  absl::StatusOr<Pin> Read(const ReleaseName& name) const;
  absl::Status Write(const Pin& pin) const;

  const std::string folder_;
  Store& store_;
  std::mutex write_mutex_;
};

}  // namespace cubinet
