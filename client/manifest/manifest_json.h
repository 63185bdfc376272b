#pragma once

#include "client/manifest/manifest_values.h"

namespace cubinet {

// One line of JSON Lines as the table that TOML would give. A key whose value is null is left out.
absl::StatusOr<toml::table> TableOfJson(absl::string_view line);

}  // namespace cubinet
