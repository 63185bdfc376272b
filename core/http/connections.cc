#include "core/http/connections.h"

#include <utility>

namespace cubinet {
namespace {

constexpr int64_t kIdleConnections = 128;
constexpr int kPollMilliseconds = 1000;

}  // namespace

Connections::Connections(const Libcurl& curl) : curl_(curl), multi_(curl.multi_init()) {
  curl_.multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kIdleConnections);
}

CURLcode Connections::Perform(CURL* transfer) {
  const MutexLock lock(mutex_);
  new_.push_back(transfer);
  if (is_driven_) curl_.multi_wakeup(multi_);
  while (!ended_.contains(transfer)) {
    if (is_driven_) {
      changed_.Wait(mutex_);
      continue;
    }
    is_driven_ = true;
    const std::vector<CURL*> added = std::exchange(new_, {});
    std::map<CURL*, CURLcode> ended;
    {
      const MutexUnlock unlock(mutex_);
      ended = Drive(added);
    }
    is_driven_ = false;
    if (!ended.empty()) changed_.SignalAll();
    ended_.merge(ended);
  }
  return ended_.extract(transfer).mapped();
}

std::map<CURL*, CURLcode> Connections::Drive(const std::vector<CURL*>& added) {
  std::map<CURL*, CURLcode> ended;
  for (CURL* transfer : added) {
    if (curl_.multi_add_handle(multi_, transfer) != CURLM_OK) ended[transfer] = CURLE_FAILED_INIT;
  }
  int count = 0;
  curl_.multi_perform(multi_, &count);
  while (const CURLMsg* message = curl_.multi_info_read(multi_, &count)) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access): libcurl has one kind of message.
    ended[message->easy_handle] = message->data.result;
    curl_.multi_remove_handle(multi_, message->easy_handle);
  }
  if (ended.empty()) curl_.multi_poll(multi_, nullptr, 0, kPollMilliseconds, nullptr);
  return ended;
}

}  // namespace cubinet
