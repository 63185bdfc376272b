#pragma once

// Tells that a file is unchanged without reading it.

#include <string>

#include "core/base/fd.h"
#include "cubinet/digest.h"

namespace cubinet {

// FileStamp for absolute paths that come folder by folder. It keeps the last folder open, so that
// the kernel need not walk the whole path for each file.
class Stamper {
 public:
  std::string Of(const std::string& path);

 private:
  std::string folder_;
  Fd open_;
};

// A stamp that the file keeps only while it has that digest. Empty if there is none, and then only
// reading the file again can tell.
std::string TrustedStamp(const std::string& path, const Digest& digest);

}  // namespace cubinet
