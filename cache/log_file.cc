#include "cache/log_file.h"

#include "core/base/byte_reader.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// A log is a row of blocks, and a record is cut into fragments so that none crosses a block's end.
// Each has a header: a checksum of 4 bytes, its length in 2, and its kind in 1.
constexpr size_t kBlockBytes = 32768;
constexpr size_t kHeaderBytes = 7;
enum FragmentKind : uint8_t { kWhole = 1, kFirst, kMiddle, kLast };

}  // namespace

absl::Status ReadLogFile(const std::string& path,
                         const std::function<absl::Status(const std::string& record)>& visit) {
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  // Empty while no record has begun.
  std::optional<std::string> record;
  for (size_t start = 0; start < bytes.size(); start += kBlockBytes) {
    absl::string_view block = absl::string_view(bytes).substr(start, kBlockBytes);
    while (block.size() >= kHeaderBytes) {
      const size_t length = ReadAt<uint16_t>(block, 4).value_or(0);
      const auto kind = static_cast<uint8_t>(block[6]);
      block.remove_prefix(kHeaderBytes);
      if (length > block.size() || kind < kWhole || kind > kLast) {
        // The next block starts with a header again.
        record.reset();
        break;
      }
      if (kind == kWhole || kind == kFirst) record.emplace();
      if (record) record->append(block.data(), length);
      block.remove_prefix(length);
      if (record && (kind == kWhole || kind == kLast)) {
        CUBINET_RETURN_IF_ERROR(visit(*record));
        record.reset();
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace cubinet
