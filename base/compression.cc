#include "base/compression.h"

#include <zstd.h>

#include "absl/strings/str_cat.h"

namespace cubinet {

absl::StatusOr<std::string> Compress(absl::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) return absl::InternalError(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

absl::StatusOr<std::string> Decompress(absl::string_view frame, uint64_t limit) {
  // The values for "unknown" and "error" are above every limit.
  const uint64_t expected = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (expected > limit) return absl::DataLossError("damaged compressed data: impossible size");
  std::string bytes(expected, '\0');
  const size_t size = ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  if (size != expected) {
    return absl::DataLossError(absl::StrCat("damaged compressed data: ", ZSTD_getErrorName(size)));
  }
  return bytes;
}

}  // namespace cubinet
