#include "core/base/compression.h"

#include <zstd.h>
#include <atomic>

#include <memory>

#include "absl/strings/str_cat.h"

namespace cubinet {

absl::StatusOr<std::string> Compressor::Compress(absl::string_view bytes) {
  if (context_ == nullptr) {
    context_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
    if (context_ == nullptr) return absl::ResourceExhaustedError("out of memory");
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level_);
    // Cubins and PTX never start as a trained dictionary does, so this takes them as plain content.
    const std::string base = std::move(base_);
    ZSTD_CCtx_loadDictionary(context_.get(), base.data(), base.size());
  }
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(context_.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) return absl::InternalError(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

uint64_t ClaimedSize(absl::string_view frame) {
  return ZSTD_getFrameContentSize(frame.data(), frame.size());
}

bool DecompressInPieces(absl::string_view frame,
                        const std::function<void(absl::string_view)>& take) {
  // Our levels look back 2 MiB at most.
  constexpr int kMaxWindowBits = 23;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (context == nullptr) return false;
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kMaxWindowBits);
  std::string piece(ZSTD_DStreamOutSize(), '\0');
  ZSTD_inBuffer in{frame.data(), frame.size(), 0};
  while (true) {
    ZSTD_outBuffer out{piece.data(), piece.size(), 0};
    const size_t more = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(more) != 0) return false;
    take({piece.data(), out.pos});
    if (more == 0) return true;
    if (in.pos == in.size && out.pos < out.size) return false;
  }
}

absl::StatusOr<std::string> Decompress(absl::string_view frame, uint64_t limit,
                                       absl::string_view base) {
  // Four bytes of a frame stand for one block at most.
  constexpr uint64_t kMaxRatio = ZSTD_BLOCKSIZE_MAX / 4;
  // The values for "unknown" and "error" are above every limit.
  const uint64_t expected = ClaimedSize(frame);
  if (expected > limit || expected / kMaxRatio > frame.size()) {
    return absl::DataLossError("damaged compressed data: impossible size");
  }
  // A new context asks the processor for its features, which is slow in a virtual machine.
  static std::atomic<ZSTD_DCtx*> spare = nullptr;
  const auto put_back = [](ZSTD_DCtx* used) { ZSTD_freeDCtx(spare.exchange(used)); };
  std::unique_ptr<ZSTD_DCtx, decltype(put_back)> context(spare.exchange(nullptr));
  if (context == nullptr) context.reset(ZSTD_createDCtx());
  if (context == nullptr) return absl::ResourceExhaustedError("out of memory");
  ZSTD_DCtx_refPrefix(context.get(), base.data(), base.size());
  std::string bytes(expected, '\0');
  const size_t size =
      ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), frame.data(), frame.size());
  if (size != expected) {
    return absl::DataLossError(absl::StrCat("damaged compressed data: ", ZSTD_getErrorName(size)));
  }
  return bytes;
}

}  // namespace cubinet
