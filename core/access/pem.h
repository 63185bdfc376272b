#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace cubinet {

// The texts of one side's TLS files. Each is empty if its path is.
struct TlsFiles {
  // InvalidArgument, naming the file, if one is not what it should be.
  static absl::StatusOr<TlsFiles> Read(const std::string& authorities_path,
                                       const std::string& certificate_path,
                                       const std::string& key_path);

  std::string authorities;
  std::string certificate;
  std::string key;
};

}  // namespace cubinet
