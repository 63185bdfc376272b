#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/formats/npy.h"
#include "cubinet/runtime.h"

namespace cubinet {

// A word that stands for an array, such as "memref:inout:y.npy=result.npy".
struct ArrayWord {
  static ArrayWord Parse(absl::string_view text);

  // A file or, if it is new or random, a type and a shape.
  std::string source;
  // Empty to print it.
  std::string saved_as;
  bool is_value = false;
  bool is_memref = false;
  bool is_new = false;
  bool is_random = false;
  bool is_output = false;
};

// The words of `cubinet run` as a kernel's arguments, with their arrays on the GPU.
class KernelArguments {
 public:
  // A number takes the type of the parameter at its place.
  explicit KernelArguments(const cubinet_kernel_info& kernel) : kernel_(kernel) {}

  absl::Status Add(const std::string& word);
  // Launches, waits for the kernel, and saves or prints the outputs.
  absl::Status Run(const runtime::Kernel& kernel, const runtime::LaunchConfig& config);

  // Of all its arrays.
  uint64_t array_bytes() const;
  // Makes `count` sets of the arrays, each with the present content.
  absl::Status MakeSets(size_t count);
  // Without waiting. A `set` is one of those, counted round and round; with none, the arrays as
  // given.
  absl::Status Launch(const runtime::Kernel& kernel, const runtime::LaunchConfig& config,
                      size_t set = 0) const;

 private:
  struct DeviceArray {
    runtime::DeviceBuffer buffer;
    uint64_t size;
    // The parameters that point to it.
    size_t first_parameter;
    size_t parameter_count;
    // Its copies, one after the other.
    std::shared_ptr<void> sets;
  };

  struct Output {
    std::string word;
    // Empty to print it.
    std::string path;
    Array array;
    runtime::DeviceBuffer buffer;
  };

  absl::Status AddNumber(absl::string_view text);
  absl::Status AddArray(const std::string& word);
  void Push(std::string bytes, cubinet_kind kind);
  // Null past the last.
  const cubinet_type* NextParameter() const;

  const cubinet_kernel_info kernel_;
  std::vector<std::string> values_;
  std::vector<cubinet_type> types_;
  std::vector<DeviceArray> arrays_;
  size_t set_count_ = 0;
  std::vector<Output> outputs_;
};

absl::Status FromRuntime(const runtime::Status& status);

}  // namespace cubinet
