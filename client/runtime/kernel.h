#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <span>
#include <string>

#include "client/runtime/function.h"
#include "client/runtime/loader.h"
#include "core/base/mutex.h"

namespace cubinet {

// A kernel's id, and its code in each context where it was used. Errors start with the id.
// Thread-safe.
class Kernel {
 public:
  struct Loaded {
    Function function;
    Tags tags;
    // These point into the above.
    std::vector<cubinet_type> params;
    std::vector<const char*> param_types;
    std::vector<cubinet_tag> plain_tags;
    cubinet_kernel_info info;
    const Loaded* next;
  };

  Kernel(std::shared_ptr<Loader> loader, std::string id)
      : loader_(std::move(loader)), id_(std::move(id)) {}

  // Loads it there if need be. Valid while this object lives.
  absl::StatusOr<const Loaded*> InCurrentContext(void* stream = nullptr);

  absl::Status Launch(const cubinet_launch_config& config, const void* const* values,
                      std::span<const cubinet_type> types);

  absl::Status FindVariable(const char* symbol, void** address, size_t* size);

 private:
  const Loaded* Find(uint64_t context_id) const;
  absl::StatusOr<const Loaded*> Load(void* stream);
  absl::Status LaunchLoaded(const Function& function, const cubinet_launch_config& config,
                            const void* const* values, std::span<const cubinet_type> types);
  absl::Status Named(const absl::Status& status) const;

  const std::shared_ptr<Loader> loader_;
  const std::string id_;
  // It is held throughout a load, so that each context gets only one.
  Mutex load_mutex_;
  std::forward_list<Loaded> storage_ ABSL_GUARDED_BY(load_mutex_);
  // The same items, linked by `next`. An item never changes once it is here, so launches walk the
  // list without a lock.
  std::atomic<const Loaded*> newest_ = nullptr;
  std::atomic<int> first_ordinal_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace cubinet
