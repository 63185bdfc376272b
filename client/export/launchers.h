#pragma once

// The text files of an export. `name` is a C identifier.

#include <map>
#include <string>

#include "client/bundle/reader.h"

namespace cubinet {

// That of the embedded bundle.
inline std::string BundleSymbol(const std::string& name) { return name + "_bundle"; }

// For C and C++, with a function NAME_ID for each kernel. InvalidArgument if ParametersOf refuses
// a kernel, or the bundle lacks code.
absl::StatusOr<std::string> LauncherHeader(const Bundle& bundle, const std::string& name);

// Nothing in it can end the literal, or form a trigraph.
std::string StringLiteral(absl::string_view text);

// Defines NAME::kernels.
std::string CMakePackage(const std::string& name);

// The runtime's public headers by their paths.
std::map<std::string, std::string> RuntimeHeaders();

}  // namespace cubinet
