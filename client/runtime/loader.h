#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/kernel_file.h"
#include "client/bundle/query.h"
#include "core/base/mutex.h"
#include "cubinet/runtime_c.h"

namespace cubinet {

// The variant that suits a device, and the tags of its entry.
struct FoundKernel {
  Variant variant;
  Tags tags;
};

// Finds kernels' code, and never touches CUDA. Thread-safe; a slow fetch holds up no other kernel.
class Loader {
 public:
  explicit Loader(const cubinet_loader_options& options);
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  // runtime_c.h has the contracts of these three.
  absl::Status Add(KernelFile kernel_file, const std::string& release = "");
  absl::Status AddRelease(absl::string_view name);
  absl::Status Trust(absl::string_view public_keys);

  // With its code, verified. An error names the device and each place that was tried.
  absl::StatusOr<FoundKernel> Resolve(const std::string& id, const Device& device);

  absl::StatusOr<std::vector<Candidate>> Discover(const Tags& tags, const Device& device) const;

  void Warn(const std::string& message) const;

 private:
  class Search;
  using Code = std::shared_ptr<const std::string>;

  std::vector<std::shared_ptr<const KernelFile>> KernelFiles() const;
  // The lock must be held until the file is in its place, or the first Trust() could come in
  // between and leave an unchecked file there.
  absl::Status CheckTrusted(const KernelFile& kernel_file, const std::string& release) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::string> Ask(cubinet_fetch question) const;
  std::string TrustedKeysAsPem() const;
  std::shared_ptr<const KernelFile> Fetched(const std::string& id, int capability) const;
  Code CodeInMemory(const Digest& digest) const;

  // What these point to is not kept: the next two are copies of it.
  const cubinet_loader_options options_;
  const cubinet_fetcher fetcher_;
  const std::string cache_dir_;

  mutable Mutex mutex_;
  std::vector<std::shared_ptr<const KernelFile>> files_ ABSL_GUARDED_BY(mutex_);
  // Signatures are checked once this has a value, even if it holds no key.
  std::optional<std::vector<PublicKey>> trusted_ ABSL_GUARDED_BY(mutex_);
  // By id, capability and driver.
  std::map<std::tuple<std::string, int, int>, FoundKernel> resolved_ ABSL_GUARDED_BY(mutex_);
  // By id and capability.
  std::map<std::pair<std::string, int>, std::shared_ptr<const KernelFile>> fetched_
      ABSL_GUARDED_BY(mutex_);
  // All kernels with the same code share one copy of it.
  std::map<Digest, Code> code_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
