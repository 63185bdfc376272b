#pragma once

#include <map>
#include <vector>

#include "core/base/mutex.h"
#include "core/http/libcurl.h"

namespace cubinet {

// Runs the transfers of many threads over one set of connections, so that they share HTTP/2 and
// read the certificate authorities once. It has no thread: one of the callers drives all transfers
// until its own has ended, and then another takes over. Thread-safe.
class Connections {
 public:
  explicit Connections(const Libcurl& curl);
  ~Connections() { curl_.multi_cleanup(multi_); }
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  // The transfer's callbacks may be called on another caller's thread.
  CURLcode Perform(CURL* transfer);

 private:
  // Starts `added`, moves all on a little, and gives those that have ended.
  std::map<CURL*, CURLcode> Drive(const std::vector<CURL*>& added);

  const Libcurl& curl_;
  CURLM* const multi_;
  Mutex mutex_;
  CondVar changed_;
  bool is_driven_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<CURL*> new_ ABSL_GUARDED_BY(mutex_);
  std::map<CURL*, CURLcode> ended_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
