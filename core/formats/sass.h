#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubinet {

// The instructions in nvdisasm's output, by the symbol of their function, without addresses and
// NOPs.
std::map<std::string, std::vector<std::string>> ReadSass(absl::string_view text);

// With its modifiers: "STG.E.128" for "@P0 STG.E.128 [R2], R4".
absl::string_view OpcodeOf(absl::string_view instruction);

// Whether two instructions differ in no more than the labels and symbols that they name. nvdisasm
// numbers labels through a whole cubin.
bool SameButForNames(absl::string_view first, absl::string_view second);

}  // namespace cubinet
