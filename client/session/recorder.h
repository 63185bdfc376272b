#pragma once

// A record is a folder of the requests that clients made, with all their inputs. Any number of
// processes may add to one, and copying several into one folder joins them. Every file is named by
// a digest:
//   requests/KERNEL-TARGETS   a cubinet.stored.StoredRequest, which has the format's version
//   calls/KEY                 the same for a call of ptxas or NVRTC, whose digest is its `id`
//   entries/KEY               an opaque entry that was used: "1", its namespace and its key, on
//   lines files/DIGEST              an input, or a list of headers

#include <atomic>
#include <string>
#include <vector>

#include "core/types/entry_name.h"
#include "cubinet/client.h"
#include "proto/stored_request.h"

namespace cubinet {

inline std::vector<std::string> RecordParts() { return {"requests", "files", "calls", "entries"}; }
std::string RecordedFilePath(const std::string& folder, const Digest& digest);

// Keeps the record, if the settings ask for one. Thread-safe.
class Recorder {
 public:
  // `settings` must outlive this.
  explicit Recorder(const ClientSettings& settings) : settings_(settings) {}

  bool is_on() const { return !settings_.record_dir.empty(); }
  // Passes over a request that failed, or whose output is no kernel to launch.
  void Add(StoredRequest stored, const Result& result);
  // These are for `cubinet prefetch` alone.
  void AddCall(const Digest& key, const Digest& tool, Request request);
  void AddEntry(const OpaqueName& name);

 private:
  void WarnOf(const absl::Status& status);

  const ClientSettings& settings_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace cubinet
