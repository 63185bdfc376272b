#pragma once

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace cubinet {

// Calls `produce(i)` for each i below `count` on up to `threads` threads, and `consume(i, product)`
// on this one, in order, until that returns false. Only a few products for each thread wait at
// once.
template <typename Produce, typename Consume>
void ProduceInOrder(size_t count, size_t threads, Produce produce, Consume consume) {
  const size_t window = 16 * threads;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<size_t, decltype(produce(count))> ready;
  size_t started = 0;
  size_t consumed = 0;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return started == count || started < consumed + window; });
      if (started == count) return;
      const size_t index = started++;
      lock.unlock();
      auto product = produce(index);
      lock.lock();
      ready.emplace(index, std::move(product));
      changed.notify_all();
    }
  };
  std::vector<std::jthread> workers(std::min(threads, count));
  for (std::jthread& worker : workers) worker = std::jthread(work);

  std::unique_lock lock(mutex);
  for (bool more = true; more && consumed < count; ++consumed, changed.notify_all()) {
    changed.wait(lock, [&] { return ready.contains(consumed); });
    auto next = ready.extract(consumed);
    lock.unlock();
    more = consume(next.key(), std::move(next.mapped()));
    lock.lock();
  }
  started = count;
  changed.notify_all();
}

}  // namespace cubinet
