#include "cache/blob_file.h"

#include <filesystem>
#include <fstream>

#include "core/base/byte_reader.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// A file starts with its magic number, its version and its column family's id, of 4 bytes each.
constexpr uint64_t kFileHeaderBytes = 30;
constexpr uint64_t kFamilyIdOffset = 8;
// A record starts with the sizes of its key and its value, of 8 bytes each.
constexpr uint64_t kRecordHeaderBytes = 32;

}  // namespace

absl::Status ReadBlobFile(const std::string& path,
                          const std::function<absl::Status(const Blob&)>& take) {
  std::error_code error;
  uint64_t left = std::filesystem::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](uint64_t size, std::string& into) {
    if (error || size > left) return false;
    left -= size;
    into.resize(size);
    return file.read(into.data(), static_cast<std::streamsize>(size)).good();
  };
  std::string header;
  if (!read(kFileHeaderBytes, header)) return absl::OkStatus();
  Blob blob{.family_id = ReadAt<uint32_t>(header, kFamilyIdOffset).value_or(0)};
  while (read(kRecordHeaderBytes, header) &&
         read(ReadAt<uint64_t>(header, 0).value_or(0), blob.key) &&
         read(ReadAt<uint64_t>(header, 8).value_or(0), blob.value)) {
    CUBINET_RETURN_IF_ERROR(take(blob));
  }
  return absl::OkStatus();
}

}  // namespace cubinet
