#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/toolchain/install.h"

namespace cubinet {

struct ToolchainSetUp {
  // AddToolchain's.
  std::string source;
  std::string name;
  // Each is a g++, a pinned compiler's name, or "none". Without any, each host gets the g++ on
  // PATH, and this machine's own host a pinned compiler if no fitting g++ is there.
  std::vector<std::string> host_compilers;
  std::optional<HostHeaders> host_headers;

  std::function<void(const Published&)> on_ready;
  // For a host compiler that nobody asked for by name, and that could not be added.
  std::function<void(absl::string_view)> on_warning;
};

// Adds a toolchain below `directory`, with its companions.
absl::Status SetUpToolchain(const std::string& directory, const ToolchainSetUp& set_up);

}  // namespace cubinet
