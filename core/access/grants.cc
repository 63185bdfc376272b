#include "core/access/grants.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/toml.h"
#include "core/types/release.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::array<absl::string_view, 4> kRoleNames = {"read", "compile", "publish", "admin"};

absl::Status CheckName(absl::string_view name) {
  if (!name.empty() && ReleaseName::Of(name, name).ok()) return absl::OkStatus();
  return Rejected("'", name, "' is no name: write letters, digits and . _ + -");
}

absl::Status Check(const Grant& grant) {
  CUBINET_RETURN_IF_ERROR(CheckName(grant.name));
  for (const std::string& space : grant.namespaces) CUBINET_RETURN_IF_ERROR(CheckName(space));
  if (grant.role != Role::kCompile && (grant.role == Role::kPublish) == grant.namespaces.empty()) {
    return Rejected(
        "the role publish needs namespaces (--namespace), such as \"default\"; compile may have "
        "some, and no other role takes any");
  }
  if (std::ranges::count(
          std::array{grant.token.has_value(), !grant.certificate.empty(), grant.anyone}, true) !=
      1) {
    return Rejected("a grant has exactly one of sha256, certificate and anyone");
  }
  return absl::OkStatus();
}

absl::StatusOr<Grant> GrantOf(const toml::table& table) {
  const std::vector<std::string> known = {"name",   "role",        "namespaces",
                                          "sha256", "certificate", "anyone"};
  for (const auto& [key, value] : table) {
    const std::string name(key.str());
    if (std::ranges::count(known, name) == 0)
      return Rejected("unknown key '", name, "'; the nearest is '", NearestWord(name, known), "'");
  }
  Grant grant{.name = table["name"].value_or(""),
              .certificate = table["certificate"].value_or(""),
              .anyone = table["anyone"].value_or(false)};
  CUBINET_ASSIGN_OR_RETURN(grant.role, ParseRole(table["role"].value_or("")));
  if (const toml::array* spaces = table["namespaces"].as_array()) {
    for (const toml::node& space : *spaces) grant.namespaces.emplace_back(space.value_or(""));
  } else if (table.contains("namespaces")) {
    return Rejected("namespaces is a list");
  }
  if (table.contains("sha256")) {
    // The value is not quoted, since a token may have been put there.
    const absl::StatusOr<Digest> digest =
        Digest::FromHex(absl::AsciiStrToLower(table["sha256"].value_or("")));
    if (!digest.ok()) return Rejected("sha256 is the token's digest, in 64 hexadecimal digits");
    grant.token = *digest;
  }
  CUBINET_RETURN_IF_ERROR(Check(grant));
  return grant;
}

}  // namespace

absl::StatusOr<Role> ParseRole(absl::string_view text) {
  const auto* found = std::ranges::find(kRoleNames, absl::AsciiStrToLower(text));
  if (found == kRoleNames.end())
    return Rejected("'", text, "' is no role: write one of ", absl::StrJoin(kRoleNames, ", "));
  return static_cast<Role>(found - kRoleNames.begin());
}

absl::string_view RoleName(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

absl::StatusOr<std::vector<Grant>> ParseGrants(const std::string& path, absl::string_view bytes) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, CleanText(path, bytes));
  CUBINET_ASSIGN_OR_RETURN(const toml::table file, ParseToml(text, path + ":"));
  const int version = file["version"].value_or(0);
  if (version > kFormatVersion)
    return Rejected(path, " has format ", version, " and needs a newer Cubinet");
  if (version != kFormatVersion)
    return Rejected(path, " must start with: version = ", kFormatVersion);

  std::vector<Grant> grants;
  for (const auto& [key, value] : file) {
    if (key == "version") continue;
    if (key != "grant" || !value.is_array_of_tables())
      return Rejected(path, ":", key.source().begin.line, ": expected [[grant]]");
    for (const toml::node& node : *value.as_array()) {
      absl::StatusOr<Grant> grant = GrantOf(*node.as_table());
      if (grant.ok() && std::ranges::any_of(grants, [&](const Grant& other) {
            return other.token == grant->token && other.certificate == grant->certificate;
          })) {
        grant = Rejected("an earlier grant is for the same caller");
      }
      if (!grant.ok())
        return Rejected(path, ":", node.source().begin.line, ": ", grant.status().message());
      grants.push_back(*std::move(grant));
    }
  }
  return grants;
}

absl::StatusOr<std::string> WithGrant(const std::string& path, absl::string_view text,
                                      const Grant& grant) {
  CUBINET_RETURN_IF_ERROR(Check(grant));
  CUBINET_ASSIGN_OR_RETURN(std::string grown, CleanText(path, text));
  if (grown.empty()) grown = absl::StrCat("version = ", kFormatVersion, "\n");
  absl::StrAppend(&grown, "\n[[grant]]\nname = \"", grant.name, "\"\nrole = \"",
                  RoleName(grant.role), "\"\n");
  if (!grant.namespaces.empty())
    absl::StrAppend(&grown, "namespaces = [\"", absl::StrJoin(grant.namespaces, "\", \""), "\"]\n");
  absl::StrAppend(&grown, "sha256 = \"", grant.token.value_or(Digest()).Hex(), "\"\n");
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Grant> all, ParseGrants(path, grown));
  for (const Grant& other : all) {
    if (other.name == grant.name && other.role != grant.role)
      return Rejected(grant.name, " has the role ", RoleName(other.role), " in ", path,
                      "; choose another name, or delete that grant");
  }
  return grown;
}

}  // namespace cubinet
