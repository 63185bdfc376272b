#pragma once

// What the name of a file says about whether a compile may include it.

#include <string>

namespace cubinet {

bool LooksLikeHeader(const std::string& path);

// Also a source, which some projects include.
bool LooksLikeCode(const std::string& path);

// Whether the toolchain's own headers may include `name`, so that a file of that name in an include
// folder takes the place of theirs.
bool MayShadowSystemHeader(const std::string& name);

}  // namespace cubinet
