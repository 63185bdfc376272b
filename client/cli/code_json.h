#pragma once

// What --json says of compiled code.

#include <nlohmann/json.hpp>

#include "client/bundle/entry.h"

namespace cubinet {

nlohmann::ordered_json ToJson(const std::vector<Diagnostic>& diagnostics);
nlohmann::ordered_json ToJson(const KernelInfo& kernel);
nlohmann::ordered_json ToJson(const ToolchainId& toolchain);
nlohmann::ordered_json ToJson(const Entry& entry, const Variant& variant);
nlohmann::ordered_json ToJson(const Artifact& artifact);

}  // namespace cubinet
