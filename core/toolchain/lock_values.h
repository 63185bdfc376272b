#pragma once

// The values that the locks of toolchains and of host compilers have in common.

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/toml.h"
#include "cubinet/digest.h"

namespace cubinet {

absl::Status CheckKeys(const toml::table& table, std::initializer_list<std::string_view> known);

// Letters, digits, '.', '-' and '_'. These go into a requirements file or a URL, where other
// characters would mean something.
absl::StatusOr<std::string> WordAt(const toml::table& table, const char* key);

absl::StatusOr<Digest> DigestAt(const toml::table& table, const char* key);

// Those of [[key]], of which there must be one at least. They point into `table`.
absl::StatusOr<std::vector<const toml::table*>> TablesAt(const toml::table& table, const char* key);

}  // namespace cubinet
