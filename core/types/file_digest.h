#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// That of a file's content, which it never holds whole. NotFound if there is no such file.
absl::StatusOr<Digest> DigestOfFile(const std::string& path);

}  // namespace cubinet
