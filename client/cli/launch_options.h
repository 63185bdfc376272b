#pragma once

#include "client/measure/kernel_arguments.h"
#include "core/command_line/command_line.h"

namespace cubinet {

// What `run`, `trace` and `bench` share: a file, its kernel, a launch and its arguments.
class LaunchOptions {
 public:
  struct Prepared {
    std::string id;
    runtime::Kernel kernel;
    KernelArguments arguments;
  };

  // All but --kernel. `examples` go above the description of the arguments.
  void AddTo(CommandLine& command, const std::string& examples);
  // Fills in `config`. An error is one of usage. `output` is what else the command writes.
  absl::Status Resolve(const std::string& output = "");
  // Loads a kernel, by default the file's only one, and puts its arguments on the GPU.
  absl::StatusOr<Prepared> Prepare(const std::string& path, const std::string& id) const;

  std::string file;
  runtime::LaunchConfig config;

 private:
  std::vector<std::string> words_;
  std::vector<uint32_t> grid_;
  std::vector<uint32_t> block_;
  std::vector<uint32_t> cluster_;
  bool allow_ptx_ = false;
  std::vector<std::string> keys_;
};

}  // namespace cubinet
