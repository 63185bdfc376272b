#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// Each may do all that those before it may.
enum class Role : uint8_t { kRead, kCompile, kPublish, kAdmin };

absl::StatusOr<Role> ParseRole(absl::string_view text);
absl::string_view RoleName(Role role);

// What somebody may do on a server.
struct Grant {
  std::string name;
  Role role = Role::kRead;
  // Where it may put opaque entries and, as a publisher, change releases.
  std::vector<std::string> namespaces;

  // Who has it; exactly one is set. The digest of a token, a name in a client certificate, or all
  // who show neither.
  std::optional<Digest> token;
  std::string certificate;
  bool anyone = false;
};

// An access file, of format 1. docs/reference/security.md describes it.
absl::StatusOr<std::vector<Grant>> ParseGrants(const std::string& path, absl::string_view bytes);

// `text`, which may be empty, with a token's grant at its end.
absl::StatusOr<std::string> WithGrant(const std::string& path, absl::string_view text,
                                      const Grant& grant);

}  // namespace cubinet
