#pragma once

// Edits of the PTX that NVRTC writes. It has one declaration a line, which starts in the first
// column.

#include <optional>
#include <string>
#include <vector>

namespace cubinet {

// Removes the definitions of these variables, to which nothing refers.
void RemoveVariables(const std::vector<std::string>& symbols, std::string& ptx);

// Gives the PTX of an allow-listed source the symbols that nvcc would give it. Where that cannot be
// done, says why.
std::optional<std::string> MakeLikeNvccs(std::string& ptx);

}  // namespace cubinet
