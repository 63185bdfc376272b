#include "client/bundle/signature.h"

#include <sodium/crypto_sign_ed25519.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/byte_reader.h"
#include "core/base/fd.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

using Key = std::array<unsigned char, 32>;

// In DER, each of the two is a fixed prefix and then the 32 bytes (RFC 8410).
struct KeyFormat {
  const char* label;
  const char* prefix_hex;
};
constexpr KeyFormat kPublic{"PUBLIC KEY", "302a300506032b6570032100"};
constexpr KeyFormat kPrivate{"PRIVATE KEY", "302e020100300506032b657004220420"};

absl::string_view Text(const unsigned char* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}
const unsigned char* Bytes(absl::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string ToPem(const KeyFormat& format, const unsigned char* key) {
  const std::string der =
      absl::StrCat(absl::HexStringToBytes(format.prefix_hex), Text(key, sizeof(Key)));
  return absl::StrCat("-----BEGIN ", format.label, "-----\n", absl::Base64Escape(der),
                      "\n-----END ", format.label, "-----\n");
}

absl::StatusOr<std::vector<Key>> FromPem(const KeyFormat& format, absl::string_view pem) {
  const std::string text = CleanText("", pem).value_or("");
  const std::string begin = absl::StrCat("-----BEGIN ", format.label, "-----");
  const std::string prefix = absl::HexStringToBytes(format.prefix_hex);
  std::vector<Key> keys;
  for (size_t at = 0; (at = text.find(begin, at)) != std::string::npos;) {
    at += begin.size();
    std::string der;
    if (!absl::Base64Unescape(text.substr(at, text.find('-', at) - at), &der) ||
        !absl::StartsWith(der, prefix) || der.size() != prefix.size() + sizeof(Key)) {
      return Rejected("its ", format.label, " is damaged, or is no Ed25519 key");
    }
    keys.push_back(*ReadAt<Key>(der, prefix.size()));
  }
  if (keys.empty())
    return Rejected("it has no line ", begin,
                    "; `cubinet keygen` writes a private NAME.key and a public NAME.pub");
  return keys;
}

constexpr absl::string_view kNameMark = "cubinet-release:";
constexpr size_t kNameBytesInABlock = kSignatureBlockBytes - kNameMark.size();

std::string MessageFor(const Digest& bundle, const std::optional<std::string>& release) {
  return absl::StrCat(release ? "cubinet-bundle/2" : "cubinet-bundle/1", bundle.bytes(),
                      release.value_or(""));
}

std::string NameBlocks(const std::string& release) {
  std::string blocks;
  for (size_t at = 0; at == 0 || at < release.size(); at += kNameBytesInABlock) {
    std::string part = release.substr(at, kNameBytesInABlock);
    part.resize(kNameBytesInABlock);
    absl::StrAppend(&blocks, kNameMark, part);
  }
  return blocks;
}

}  // namespace

std::string PublicKey::Pem() const { return ToPem(kPublic, bytes.data()); }

std::string PublicKey::Fingerprint() const {
  return Digest::Of(Text(bytes.data(), bytes.size())).Hex().substr(0, 16);
}

absl::StatusOr<std::vector<PublicKey>> ParsePublicKeys(absl::string_view pem) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Key> found, FromPem(kPublic, pem));
  std::vector<PublicKey> keys;
  keys.reserve(found.size());
  for (const Key& key : found) keys.push_back({key});
  return keys;
}

SigningKey::SigningKey(const Key& seed) {
  crypto_sign_ed25519_seed_keypair(public_key_.bytes.data(), secret_.data(), seed.data());
}

absl::StatusOr<SigningKey> SigningKey::Generate() {
  Key seed{};
  if (getentropy(seed.data(), seed.size()) != 0) return SystemError("get random bytes");
  return SigningKey(seed);
}

absl::StatusOr<SigningKey> SigningKey::Parse(absl::string_view pem) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Key> seeds, FromPem(kPrivate, pem));
  if (seeds.size() > 1) return Rejected("it holds several private keys");
  return SigningKey(seeds[0]);
}

// libsodium's secret starts with the seed.
std::string SigningKey::Pem() const { return ToPem(kPrivate, secret_.data()); }

std::string SigningKey::Sign(const Digest& bundle, const std::string& release) const {
  const std::string message = MessageFor(bundle, release);
  std::array<unsigned char, crypto_sign_ed25519_BYTES> signature{};
  crypto_sign_ed25519_detached(signature.data(), nullptr, Bytes(message), message.size(),
                               secret_.data());
  return absl::StrCat(NameBlocks(release), Text(public_key_.bytes.data(), sizeof(Key)),
                      Text(signature.data(), signature.size()));
}

bool Signature::Holds(const Digest& bundle) const {
  const std::string message = MessageFor(bundle, release);
  const unsigned char* value = Bytes(bytes) + bytes.size() - crypto_sign_ed25519_BYTES;
  return crypto_sign_ed25519_verify_detached(value, Bytes(message), message.size(),
                                             signer.bytes.data()) == 0;
}

std::vector<Signature> ParseSignatures(absl::string_view blocks) {
  std::vector<Signature> signatures;
  Signature next{};
  for (; blocks.size() >= kSignatureBlockBytes; blocks.remove_prefix(kSignatureBlockBytes)) {
    absl::string_view block = blocks.substr(0, kSignatureBlockBytes);
    absl::StrAppend(&next.bytes, block);
    if (absl::ConsumePrefix(&block, kNameMark)) {
      next.release = absl::StrCat(next.release.value_or(""), block.substr(0, block.find('\0')));
    } else {
      next.signer = {ReadAt<Key>(block, 0).value_or(Key())};
      signatures.push_back(std::exchange(next, {}));
    }
  }
  return signatures;
}

absl::Status CheckSignatures(const std::vector<Signature>& signatures, const Digest& bundle,
                             const std::vector<PublicKey>& trusted, const std::string& release) {
  std::vector<PublicKey> signers;
  absl::Status refusal;
  for (const Signature& signature : signatures) {
    signers.push_back(signature.signer);
    if (std::ranges::count(trusted, signature.signer) == 0) continue;
    const std::string signed_as = signature.release.value_or(release);
    if (!signature.Holds(bundle)) {
      refusal.Update(absl::UnauthenticatedError(
          "its signature does not match: it was changed after it was signed"));
    } else if (release.empty() || signed_as == release) {
      return absl::OkStatus();
    } else {
      refusal = absl::UnauthenticatedError(
          absl::StrCat("it was signed ", signed_as.empty() ? "for no release" : "as " + signed_as,
                       ", and not as ", release));
    }
  }
  if (!refusal.ok()) return refusal;
  if (signers.empty()) return absl::UnauthenticatedError("it is not signed");
  const auto name = [](std::string* text, const PublicKey& key) { *text += key.Fingerprint(); };
  return absl::UnauthenticatedError(absl::StrCat(
      "it is signed by ", absl::StrJoin(signers, ", ", name), ", and the trusted keys are: ",
      trusted.empty() ? "none" : absl::StrJoin(trusted, ", ", name)));
}

}  // namespace cubinet
