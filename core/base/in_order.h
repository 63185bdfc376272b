#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <thread>
#include <vector>

#include "core/base/mutex.h"

namespace cubinet {

// Calls `produce(i)` for each i below `count` on up to `threads` threads, and `consume(i, product)`
// on this one, in order, until that returns false. Only a few products for each thread wait at
// once.
template <typename Produce, typename Consume>
void ProduceInOrder(size_t count, size_t threads, Produce produce, Consume consume) {
  using Products = std::map<size_t, decltype(produce(count))>;
  struct Queue {
    Mutex mutex;
    CondVar changed;
    Products ready ABSL_GUARDED_BY(mutex);
    size_t started ABSL_GUARDED_BY(mutex) = 0;
    size_t consumed ABSL_GUARDED_BY(mutex) = 0;
  };
  Queue queue;
  // This bounds the memory that products hold while an earlier one is slow.
  const size_t window = 16 * threads;

  const auto work = [&] {
    const MutexLock lock(queue.mutex);
    while (true) {
      while (queue.started != count && queue.started >= queue.consumed + window)
        queue.changed.Wait(queue.mutex);
      if (queue.started == count) return;
      const size_t index = queue.started;
      ++queue.started;
      std::optional<typename Products::mapped_type> product;
      {
        const MutexUnlock unlock(queue.mutex);
        product.emplace(produce(index));
      }
      queue.ready.emplace(index, *std::move(product));
      queue.changed.SignalAll();
    }
  };
  std::vector<std::jthread> workers(std::min(threads, count));
  for (std::jthread& worker : workers) worker = std::jthread(work);

  const MutexLock lock(queue.mutex);
  bool more = true;
  while (more && queue.consumed < count) {
    while (!queue.ready.contains(queue.consumed)) queue.changed.Wait(queue.mutex);
    auto next = queue.ready.extract(queue.consumed);
    {
      const MutexUnlock unlock(queue.mutex);
      more = consume(next.key(), std::move(next.mapped()));
    }
    ++queue.consumed;
    queue.changed.SignalAll();
  }
  // The workers then start nothing more, and can be joined.
  queue.started = count;
  queue.changed.SignalAll();
}

}  // namespace cubinet
