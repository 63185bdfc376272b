#include "core/toolchain/lock.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/toml.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 2;

absl::Status CheckKeys(const toml::table& table, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known, key.str()) == 0) {
      return Rejected("line ", key.source().begin.line, ": unknown key '", std::string(key.str()),
                      "'");
    }
  }
  return absl::OkStatus();
}

// These go into a requirements file, where other characters would be options.
absl::StatusOr<std::string> Word(const toml::table& table, const char* key) {
  std::string word = table[key].value_or("");
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!word.empty() && absl::ascii_isalnum(word[0]) && std::ranges::all_of(word, plain))
    return word;
  return Rejected("line ", (table[key] ? table[key].node()->source() : table.source()).begin.line,
                  ": '", key, "' must be a string of letters, digits, '.', '-' and '_'");
}

absl::StatusOr<Digest> DigestAt(const toml::table& table, const char* key) {
  CUBINET_ASSIGN_OR_RETURN(const std::string hex, Word(table, key));
  return Digest::FromHex(hex);
}

absl::StatusOr<std::vector<ToolchainLock::Wheel>> WheelsAt(const toml::table& table,
                                                           const char* key) {
  const toml::array* entries = table[key].as_array();
  if (entries == nullptr || !entries->is_array_of_tables())
    return Rejected("it lists no [[", key, "]]");
  std::vector<ToolchainLock::Wheel> wheels;
  for (const toml::node& node : *entries) {
    const toml::table& entry = *node.as_table();
    CUBINET_RETURN_IF_ERROR(CheckKeys(entry, {"name", "version", "sha256"}));
    ToolchainLock::Wheel& wheel = wheels.emplace_back();
    CUBINET_ASSIGN_OR_RETURN(wheel.name, Word(entry, "name"));
    CUBINET_ASSIGN_OR_RETURN(wheel.version, Word(entry, "version"));
    CUBINET_ASSIGN_OR_RETURN(wheel.sha256, DigestAt(entry, "sha256"));
  }
  return wheels;
}

absl::StatusOr<ToolchainLock> ParseText(const std::string& text) {
  CUBINET_ASSIGN_OR_RETURN(const toml::table table, ParseToml(text, "line "));
  ToolchainLock lock{.format_version = table["format_version"].value_or(0)};
  if (lock.format_version < 1 || lock.format_version > kFormatVersion) {
    return Rejected("this Cubinet reads locks with a format_version from 1 to ", kFormatVersion);
  }
  CUBINET_RETURN_IF_ERROR(
      CheckKeys(table, {"format_version", "name", "digest", "wheel", "headers"}));
  CUBINET_ASSIGN_OR_RETURN(lock.name, Word(table, "name"));
  CUBINET_ASSIGN_OR_RETURN(lock.digest, DigestAt(table, "digest"));
  CUBINET_ASSIGN_OR_RETURN(lock.wheels, WheelsAt(table, "wheel"));
  if (!table.contains("headers")) return lock;
  if (lock.format_version == 1) return Rejected("[[headers]] needs format_version = 2");
  CUBINET_ASSIGN_OR_RETURN(lock.headers, WheelsAt(table, "headers"));
  return lock;
}

}  // namespace

absl::StatusOr<ToolchainLock> ToolchainLock::Parse(const std::string& path,
                                                   absl::string_view text) {
  CUBINET_ASSIGN_OR_RETURN(const std::string clean, CleanText(path, text));
  absl::StatusOr<ToolchainLock> lock = ParseText(clean);
  if (!lock.ok()) return WithContext(lock.status(), path);
  return lock;
}

}  // namespace cubinet
