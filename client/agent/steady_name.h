#pragma once

#include <string>

#include "core/request/nvrtc_call.h"

namespace cubinet {

// CuPy and cuda.core name each program after a new temporary file, which must stay out of the key.
// The server gets a steady name in its place. Other names stay as they are.
class SteadyName {
 public:
  // Changes nothing.
  SteadyName() = default;
  explicit SteadyName(const NvrtcCall& call);

  // For the name, and for the paths beside it.
  std::string ToServer(const std::string& path) const;
  std::string FromServer(const std::string& path) const;
  // The same for all that a log says.
  std::string InText(const std::string& text) const;

  bool IsSource(const std::string& server_path) const { return server_path == steady_; }

 private:
  std::string temporary_;
  std::string steady_;
};

}  // namespace cubinet
