#include "core/toolchain/lock.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/toolchain/lock_values.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 3;

absl::StatusOr<ToolchainLock::ByProcessor> DigestsAt(const toml::table& table, const char* key,
                                                     int format_version) {
  ToolchainLock::ByProcessor digests;
  const toml::table* by_processor = table[key].as_table();
  if (by_processor == nullptr) {
    CUBINET_ASSIGN_OR_RETURN(digests["x86_64"], DigestAt(table, key));
    return digests;
  }
  if (format_version < 3) return Rejected("a ", key, " by processor needs format_version = 3");
  CUBINET_RETURN_IF_ERROR(CheckKeys(*by_processor, {"x86_64", "aarch64"}));
  for (const char* processor : {"x86_64", "aarch64"}) {
    if (!by_processor->contains(processor)) continue;
    CUBINET_ASSIGN_OR_RETURN(digests[processor], DigestAt(*by_processor, processor));
  }
  return digests;
}

absl::StatusOr<std::vector<ToolchainLock::Wheel>> WheelsAt(const toml::table& table,
                                                           const char* key,
                                                           const ToolchainLock& lock) {
  CUBINET_ASSIGN_OR_RETURN(const auto entries, TablesAt(table, key));
  std::vector<ToolchainLock::Wheel> wheels;
  for (const toml::table* entry : entries) {
    CUBINET_RETURN_IF_ERROR(CheckKeys(*entry, {"name", "version", "sha256"}));
    ToolchainLock::Wheel& wheel = wheels.emplace_back();
    CUBINET_ASSIGN_OR_RETURN(wheel.name, WordAt(*entry, "name"));
    CUBINET_ASSIGN_OR_RETURN(wheel.version, WordAt(*entry, "version"));
    CUBINET_ASSIGN_OR_RETURN(wheel.sha256, DigestsAt(*entry, "sha256", lock.format_version));
    for (const auto& [processor, digest] : lock.digests) {
      if (!wheel.sha256.contains(processor))
        return Rejected(wheel.name, " has no sha256.", processor);
    }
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
  if (lock.format_version == 1 && table.contains("headers"))
    return Rejected("[[headers]] needs format_version = 2");
  CUBINET_ASSIGN_OR_RETURN(lock.name, WordAt(table, "name"));
  CUBINET_ASSIGN_OR_RETURN(lock.digests, DigestsAt(table, "digest", lock.format_version));
  CUBINET_ASSIGN_OR_RETURN(lock.wheels, WheelsAt(table, "wheel", lock));
  if (!table.contains("headers")) return lock;
  CUBINET_ASSIGN_OR_RETURN(lock.headers, WheelsAt(table, "headers", lock));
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

absl::StatusOr<ToolchainLock> FindShippedLock(const std::string& name_or_digest) {
  const auto is_wanted = [&](const auto& digest) { return digest.second.Hex() == name_or_digest; };
  std::vector<std::string> names;
  for (const auto& [file, text] : ShippedLocks()) {
    CUBINET_ASSIGN_OR_RETURN(ToolchainLock lock, ToolchainLock::Parse(file, text));
    if (absl::EqualsIgnoreCase(lock.name, name_or_digest) ||
        lock.name == "cuda-" + name_or_digest || std::ranges::any_of(lock.digests, is_wanted)) {
      return lock;
    }
    names.push_back(lock.name);
  }
  std::ranges::sort(names);
  return Rejected("'", name_or_digest,
                  "' is no folder, no lock file, and none of the shipped locks (",
                  absl::StrJoin(names, ", "), ")");
}

}  // namespace cubinet
