#pragma once

// Ed25519 signatures of bundles. Keys are PEM files, as OpenSSL writes and reads them.

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

inline constexpr size_t kSignatureBytes = 96;
inline constexpr size_t kMaxSignatures = 64;

struct PublicKey {
  std::string Pem() const;
  // 16 hexadecimal digits, for messages.
  std::string Fingerprint() const;

  friend bool operator==(const PublicKey&, const PublicKey&) = default;

  std::array<unsigned char, 32> bytes;
};

// There is at least one.
absl::StatusOr<std::vector<PublicKey>> ParsePublicKeys(absl::string_view pem);

class SigningKey {
 public:
  static absl::StatusOr<SigningKey> Generate();
  static absl::StatusOr<SigningKey> Parse(absl::string_view pem);

  std::string Pem() const;
  const PublicKey& public_key() const { return public_key_; }
  // What to append to the bundle with that digest. It is the same every time.
  std::string Sign(const Digest& bundle) const;

 private:
  explicit SigningKey(const std::array<unsigned char, 32>& seed);

  std::array<unsigned char, 64> secret_{};
  PublicKey public_key_{};
};

// Whose signatures these claim to be.
std::vector<PublicKey> SignersOf(absl::string_view signatures);

// Unauthenticated unless a trusted key made one of them for that bundle.
absl::Status CheckSignatures(absl::string_view signatures, const Digest& bundle,
                             const std::vector<PublicKey>& trusted);

}  // namespace cubinet
