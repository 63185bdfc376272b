#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cubinet/runtime.h"
#include "formats/npy.h"

namespace cubinet {

// The words of `cubinet run` as a kernel's arguments, with their arrays on the GPU.
class KernelArguments {
 public:
  // A number takes the type of the parameter at its place.
  explicit KernelArguments(const cubinet_kernel_info& kernel) : kernel_(kernel) {}

  absl::Status Add(const std::string& word);
  // Waits for the kernel, and saves or prints the outputs.
  absl::Status Launch(const runtime::Kernel& kernel, const runtime::LaunchConfig& config);

 private:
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
  std::vector<runtime::DeviceBuffer> inputs_;
  std::vector<Output> outputs_;
};

absl::Status FromRuntime(const runtime::Status& status);

}  // namespace cubinet
