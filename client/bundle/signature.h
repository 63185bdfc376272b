#pragma once

// Ed25519 signatures of bundles. Keys are PEM files, as OpenSSL writes and reads them.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// bundle.fbs gives their format. One takes up to five blocks.
inline constexpr size_t kSignatureBlockBytes = 96;
inline constexpr size_t kMaxSignatures = 64;
inline constexpr size_t kMaxSignatureBytes = kMaxSignatures * 5 * kSignatureBlockBytes;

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
  // What to append to the bundle with that digest. It is the same every time. `release` is the
  // ReleaseName::Text() under which it may be pinned, or empty for none.
  std::string Sign(const Digest& bundle, const std::string& release) const;

 private:
  explicit SigningKey(const std::array<unsigned char, 32>& seed);

  std::array<unsigned char, 64> secret_{};
  PublicKey public_key_{};
};

struct Signature {
  bool Holds(const Digest& bundle) const;

  PublicKey signer;
  // As given to Sign. Nothing in a signature of format 1, which holds under every name.
  std::optional<std::string> release;
  // As it stands in the bundle.
  std::string bytes;
};

// What the end of a bundle claims. Nothing is verified.
std::vector<Signature> ParseSignatures(absl::string_view blocks);

// Unauthenticated unless a trusted key made one of them for that bundle and, unless `release` is
// empty, for that name.
absl::Status CheckSignatures(const std::vector<Signature>& signatures, const Digest& bundle,
                             const std::vector<PublicKey>& trusted, const std::string& release);

}  // namespace cubinet
