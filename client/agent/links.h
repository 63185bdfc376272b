#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace cubinet {

// The folder of files by which `cubinet exec` gets into a program. Each call gives the path of what
// it has made, or had made before. Safe beside other processes.
class Links {
 public:
  // In the cache, or in the temporary folder if that cannot be written.
  static absl::StatusOr<Links> Create();
  explicit Links(std::string folder) : folder_(std::move(folder)) {}

  // `cubinet` under another name, such as "torch/nvcc".
  absl::StatusOr<std::string> AddStandIn(const std::string& name) const;
  // One for that program alone.
  absl::StatusOr<std::string> AddPtxas(const std::string& replaced) const;
  // Our libnvrtc, in a folder where `real` leads to that of `replaced`.
  absl::StatusOr<std::string> AddNvrtc(const std::string& replaced) const;
  // A folder for PYTHONPATH.
  absl::StatusOr<std::string> AddPythonHooks() const;

 private:
  std::string folder_;
};

// The libnvrtc that the loader would give this program or library. With `soname`, it need not be
// linked against that. NotFound for none.
absl::StatusOr<std::string> NvrtcLoadedBy(const std::string& path, const std::string& soname = "");

// Whether that libnvrtc is ours.
bool IsOurNvrtc(const std::string& path);

// The text of client/python/cubinet/_hooks/, by file name.
std::map<std::string, std::string> PythonHooks();
// Built from client/libnvrtc/.
std::string_view Nvrtc12Library();
std::string_view Nvrtc13Library();

}  // namespace cubinet
