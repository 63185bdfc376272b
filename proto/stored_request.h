#pragma once

// Requests as they are kept for later.

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"
#include "cubinet/request.h"

namespace cubinet {

// A text file that holds a whole request, and the way back.
std::string WriteReproducer(const Request& request, const ToolchainId& toolchain,
                            absl::string_view failure);
absl::StatusOr<Request> ReadReproducer(const std::string& text);

// cubinet.stored.StoredRequest says what the fields mean.
struct StoredRequest {
  Request request;
  std::string toolchain_name;
  std::string compiler;
  int64_t time = 0;
  std::string id;
  std::map<std::string, std::string> tags;
};

using ContentWriter = std::function<void(const Digest&, absl::string_view content)>;
using ContentReader = std::function<absl::StatusOr<std::string>(const Digest&)>;

// The list of headers, and each file that has its content, go to `put`.
std::string PackRequest(StoredRequest stored, const ContentWriter& put);
// Its files come without their content.
absl::StatusOr<StoredRequest> UnpackRequest(const std::string& bytes, const ContentReader& get);

}  // namespace cubinet
