#include "cache/verified_objects.h"

#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>
#include <spdlog/spdlog.h>

#include "absl/strings/escaping.h"
#include "core/base/compression.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr size_t kTagBytes = crypto_auth_hmacsha256_BYTES;
// Up to this size an object is read without waiting for memory.
constexpr uint64_t kSmallBytes = uint64_t{4} << 20;

const unsigned char* Bytes(absl::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// The tag covers the name, so that a valid record cannot be put in another's place.
std::string Tag(const std::string& secret, const std::string& name, absl::string_view frame) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, Bytes(secret), secret.size());
  crypto_auth_hmacsha256_update(&state, Bytes(name), name.size() + 1);
  crypto_auth_hmacsha256_update(&state, Bytes(frame), frame.size());
  std::string tag(kTagBytes, '\0');
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(tag.data()));
  return tag;
}

// Checks the digest piece by piece, without the memory that a forged frame may claim to need.
bool HoldsContent(absl::string_view frame, const Digest& digest) {
  crypto_hash_sha256_state state;
  crypto_hash_sha256_init(&state);
  const auto hash = [&](absl::string_view piece) {
    crypto_hash_sha256_update(&state, Bytes(piece), piece.size());
  };
  if (ClaimedSize(frame) > kMaxFileBytes || !DecompressInPieces(frame, hash)) return false;
  std::string found(Digest::kSize, '\0');
  crypto_hash_sha256_final(&state, reinterpret_cast<unsigned char*>(found.data()));
  return found == digest.bytes();
}

}  // namespace

absl::StatusOr<std::string> VerifiedObjects::Read(const std::string& name,
                                                  MemoryBudget::Lease& lease) {
  // Its size is known only once it has come, so each step allows for more, and fewer at once.
  for (const uint64_t limit : {kSmallBytes, 8 * kSmallBytes, kMaxFileBytes}) {
    lease = nullptr;
    if (limit != kSmallBytes) lease = reading_.AwaitLease(2 * limit);
    absl::StatusOr<std::string> bytes = objects_->Get(name, limit);
    if (!absl::IsOutOfRange(bytes.status())) return bytes;
  }
  return Damaged(name);
}

absl::Status VerifiedObjects::Damaged(const std::string& name) {
  ++damaged_;
  const std::string message =
      name + (secrets_[0].empty() ? " is damaged"
                                  : " is damaged, or was not written with this bucket key");
  spdlog::warn("{}", message);
  return absl::DataLossError(message);
}

absl::StatusOr<std::string> VerifiedObjects::GetRecord(const std::string& name,
                                                       bool* has_old_secret) {
  MemoryBudget::Lease lease;
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, Read(name, lease));
  if (bytes.size() < kTagBytes) return Damaged(name);
  const absl::string_view frame = absl::string_view(bytes).substr(kTagBytes);
  for (const std::string& secret : secrets_) {
    if (sodium_memcmp(Tag(secret, name, frame).data(), bytes.data(), kTagBytes) != 0) continue;
    if (has_old_secret != nullptr) *has_old_secret = secret != secrets_[0];
    return Decompress(frame, kMaxFileBytes);
  }
  return Damaged(name);
}

absl::Status VerifiedObjects::PutRecord(const std::string& name, absl::string_view record) {
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, Compress(record));
  return objects_->Put(name, Tag(secrets_[0], name, frame) + frame);
}

std::vector<std::string> VerifiedObjects::TokensFor(const std::string& purpose) const {
  std::vector<std::string> tokens;
  tokens.reserve(secrets_.size());
  for (const std::string& secret : secrets_)
    tokens.push_back(absl::BytesToHexString(Tag(secret, purpose, "")));
  return tokens;
}

std::string VerifiedObjects::NameOf(absl::string_view folder, const Digest& digest) {
  const std::string hex = digest.Hex();
  return absl::StrCat(folder, "/", hex.substr(0, 2), "/", hex);
}

absl::StatusOr<std::string> VerifiedObjects::GetContent(absl::string_view folder,
                                                        const Digest& digest) {
  const std::string name = NameOf(folder, digest);
  MemoryBudget::Lease lease;
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, Read(name, lease));
  if (ClaimedSize(frame) > kSmallBytes) {
    if (!HoldsContent(frame, digest)) return Damaged(name);
    if (lease == nullptr) lease = reading_.AwaitLease(ClaimedSize(frame));
  }
  absl::StatusOr<std::string> content = Decompress(frame, kMaxFileBytes);
  if (!content.ok() || Digest::Of(*content) != digest) return Damaged(name);
  return content;
}

absl::Status VerifiedObjects::PutContent(absl::string_view folder, const Digest& digest,
                                         absl::string_view content) {
  CUBINET_ASSIGN_OR_RETURN(const std::string frame, Compress(content));
  return objects_->Put(NameOf(folder, digest), frame);
}

}  // namespace cubinet
