#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

// An object file for `host`, which is kX86Host or kArmHost, that defines `symbol` as these
// read-only bytes. The symbol is hidden, so that two libraries in a process may use the same name.
// Written here so that no assembler for that host is needed.
std::string ElfObjectOf(absl::string_view bytes, const std::string& symbol, absl::string_view host);

// A static library of that one object.
std::string ArchiveOf(absl::string_view object, const std::string& symbol);

}  // namespace cubinet
