#pragma once

#include <string>

namespace cubinet {

// Gives `bytes` to the readers of wheels, libraries, objects, fatbins, LTO-IR and private names,
// and pairs what they find with itself. False if one breaks its contract.
bool InventoryAnswersSanely(const std::string& bytes);

}  // namespace cubinet
