#include "cache/vault.h"

#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/utils.h>
#include <spdlog/spdlog.h>

#include "base/compression.h"
#include "base/files.h"
#include "base/status.h"

namespace cubinet {
namespace {

constexpr size_t kTagBytes = crypto_auth_hmacsha256_BYTES;

const unsigned char* Bytes(absl::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string Tag(const std::string& secret, const std::string& name, absl::string_view frame) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, Bytes(secret), secret.size());
  crypto_auth_hmacsha256_update(&state, Bytes(name), name.size() + 1);
  crypto_auth_hmacsha256_update(&state, Bytes(frame), frame.size());
  std::string tag(kTagBytes, '\0');
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(tag.data()));
  return tag;
}

}  // namespace

absl::Status Vault::Damaged(const std::string& name) {
  ++damaged_;
  const std::string message =
      name + (secrets_[0].empty() ? " is damaged"
                                  : " is damaged, or was not written with this bucket key");
  spdlog::warn("{}", message);
  return absl::DataLossError(message);
}

absl::StatusOr<std::string> Vault::GetRecord(const std::string& name, bool* has_old_secret) {
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, objects_->Get(name));
  if (bytes.size() < kTagBytes) return Damaged(name);
  const absl::string_view frame = absl::string_view(bytes).substr(kTagBytes);
  for (const std::string& secret : secrets_) {
    if (sodium_memcmp(Tag(secret, name, frame).data(), bytes.data(), kTagBytes) != 0) continue;
    if (has_old_secret != nullptr) *has_old_secret = secret != secrets_[0];
    return Decompress(frame, kMaxFileBytes);
  }
  return Damaged(name);
}

absl::Status Vault::PutRecord(const std::string& name, absl::string_view record) {
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, Compress(record));
  return objects_->Put(name, Tag(secrets_[0], name, frame) + frame);
}

std::string Vault::NameOf(absl::string_view folder, const Digest& digest) {
  const std::string hex = digest.Hex();
  return absl::StrCat(folder, "/", hex.substr(0, 2), "/", hex);
}

absl::StatusOr<std::string> Vault::GetContent(absl::string_view folder, const Digest& digest) {
  const std::string name = NameOf(folder, digest);
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, objects_->Get(name));
  absl::StatusOr<std::string> content = Decompress(frame, kMaxFileBytes);
  if (!content.ok() || Digest::Of(*content) != digest) return Damaged(name);
  return content;
}

absl::Status Vault::PutContent(absl::string_view folder, const Digest& digest,
                               absl::string_view content) {
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, Compress(content));
  return objects_->Put(NameOf(folder, digest), frame);
}

}  // namespace cubinet
