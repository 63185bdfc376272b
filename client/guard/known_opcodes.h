#pragma once

#include "absl/status/status.h"

namespace cubinet {

// A misspelt pattern would count nothing, and so satisfy `== 0` for ever. These refuse one whose
// mnemonic no instruction has, and a load or store with a modifier that none has. A pattern that
// starts with * is taken as it is, for instructions that are newer than these lists.
absl::Status CheckPtxPattern(absl::string_view pattern);
absl::Status CheckSassPattern(absl::string_view pattern);

}  // namespace cubinet
