#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct ZSTD_CCtx_s;  // NOLINT(readability-identifier-naming)

namespace cubinet {

// Makes zstd frames that record their content's size. They may refer to `base`, which must then be
// given to decompress them. Not thread-safe.
class Compressor {
 public:
  explicit Compressor(int level = 3, std::string base = "")
      : level_(level), base_(std::move(base)) {}

  absl::StatusOr<std::string> Compress(absl::string_view bytes);

 private:
  int level_;
  // Until the first frame, when it is digested into the context.
  std::string base_;
  std::shared_ptr<ZSTD_CCtx_s> context_;
};

inline absl::StatusOr<std::string> Compress(absl::string_view bytes) {
  return Compressor().Compress(bytes);
}

// What a frame says of its content, which only decompressing it proves.
uint64_t ClaimedSize(absl::string_view frame);

// Gives `take` the content piece by piece, with little memory. False if the frame is damaged.
bool DecompressInPieces(absl::string_view frame,
                        const std::function<void(absl::string_view)>& take);

// DataLoss if the frame is damaged or claims more than `limit` bytes.
absl::StatusOr<std::string> Decompress(absl::string_view frame, uint64_t limit,
                                       absl::string_view base = "");

}  // namespace cubinet
