#pragma once

#include <optional>
#include <string>

#include "core/base/fd.h"
#include "core/base/ticker.h"
#include "cubinet/digest.h"

namespace cubinet {

// Lets those who share a cache take turns at one download, so that all but the first find it there.
// It only saves work: where the cache cannot be written, or the holder has been stopped, the turn
// comes anyway.
class DownloadTurn {
 public:
  // Waits for the turn.
  DownloadTurn(const std::string& cache_dir, const Digest& what);
  ~DownloadTurn();

 private:
  const std::string path_;
  Fd lock_;
  std::optional<Ticker> heartbeat_;
};

}  // namespace cubinet
