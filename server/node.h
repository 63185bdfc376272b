#pragma once

#include <memory>
#include <optional>

#include "cache/cache.h"
#include "core/base/mutex.h"
#include "core/base/ticker.h"
#include "server/access.h"
#include "server/compile_service.h"
#include "server/config.h"
#include "server/transfers.h"

namespace cubinet {

// One server's parts, and their upkeep. Thread-safe.
class Node {
 public:
  static absl::StatusOr<std::unique_ptr<Node>> Open(const ServerConfig& config);
  ~Node();

  Access& access() { return *access_; }
  Cache& cache() { return *cache_; }
  CompileService& compiles() { return compiles_; }
  Transfers& transfers() { return transfers_; }

  ServerStats Stats();
  // Gives the number of damaged entries that it found.
  uint64_t Scrub(const std::function<bool()>& go_on);
  // Gives the backup's path.
  absl::StatusOr<std::string> Backup(std::string name);

 private:
  Node(const ServerConfig& config, std::unique_ptr<Access> access, std::unique_ptr<Cache> cache,
       std::unique_ptr<WorkSender> work_sender);

  void ScrubIfDue();
  void NoteScrub();

  const ServerConfig config_;
  const std::unique_ptr<Access> access_;
  const std::unique_ptr<Cache> cache_;
  // Null without --fleet-proxy.
  const std::unique_ptr<WorkSender> work_sender_;
  CompileService compiles_;
  Transfers transfers_;
  // Serialises backups, which all use the same scratch folder in the data folder.
  Mutex backup_mutex_;
  std::atomic<bool> closing_ = false;
  // By a clock that nobody sets. Across restarts, the file `scrubbed` in the data folder keeps it
  // as seconds since 1970.
  std::atomic<std::chrono::steady_clock::time_point> last_scrub_;
  std::optional<Ticker> scrubber_;
};

}  // namespace cubinet
