#include "cubinet/digest.h"

// The EVP interface loads OpenSSL's configuration and providers, which costs more than a cache hit.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/status.h"

namespace cubinet {

Digest Digest::Of(absl::string_view content) {
  Digest digest;
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, content.data(), content.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.bytes_.data()), &state);
  return digest;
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
