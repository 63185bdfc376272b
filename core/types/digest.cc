#include "cubinet/digest.h"

// The EVP interface loads OpenSSL's configuration and providers, which costs more than a cache hit.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/base/fd.h"
#include "core/base/status.h"
#include "core/types/file_digest.h"
#include "core/types/prefix_digests.h"

namespace cubinet {

Digest Digest::Of(absl::string_view content) {
  Digest digest;
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, content.data(), content.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.bytes_.data()), &state);
  return digest;
}

absl::StatusOr<Digest> DigestOfFile(const std::string& path) {
  // A pipe in a file's place must not make this wait.
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return SystemError("read " + path);
  SHA256_CTX state;
  SHA256_Init(&state);
  std::string piece(size_t{64} << 10, '\0');
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0 && errno != EINTR) return SystemError("read " + path);
    if (count > 0) SHA256_Update(&state, piece.data(), count);
  }
  std::array<unsigned char, Digest::kSize> bytes{};
  SHA256_Final(bytes.data(), &state);
  return std::bit_cast<Digest>(bytes);
}

std::vector<Digest> PrefixDigests(absl::string_view content, const std::vector<size_t>& sizes) {
  std::vector<Digest> digests;
  SHA256_CTX state;
  SHA256_Init(&state);
  size_t done = 0;
  for (const size_t size : sizes) {
    SHA256_Update(&state, content.data() + done, size - done);
    done = size;
    SHA256_CTX copy = state;
    std::array<unsigned char, Digest::kSize> bytes{};
    SHA256_Final(bytes.data(), &copy);
    digests.push_back(std::bit_cast<Digest>(bytes));
  }
  return digests;
}

absl::StatusOr<Digest> Digest::FromHex(absl::string_view hex) {
  if (hex.size() != 2 * kSize ||
      !std::ranges::all_of(hex, [](char c) { return absl::ascii_isxdigit(c); })) {
    return Rejected("'", absl::CHexEscape(hex.substr(0, 80)),
                    "' is no digest: expected 64 hexadecimal digits");
  }
  Digest digest;
  absl::HexStringToBytes(hex).copy(digest.bytes_.data(), kSize);
  return digest;
}

std::string Digest::Hex() const { return absl::BytesToHexString(bytes()); }

}  // namespace cubinet
