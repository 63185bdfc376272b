#pragma once

#include <array>
#include <string>
#include <vector>

#include "client/inventory/inventory.h"

namespace cubinet {

// A part of the old build and its counterpart in the new one. At least one is set.
struct PartPair {
  std::array<const Part*, 2> parts{};
  std::string target;
  // For a part that only the old build has: whether its file still has a copy that does as well.
  bool copy_remains = false;
};

// Pairs by name and target. Of several with one name, those are paired first that agree most: in
// their symbol, their file, their code, their source and their neighbours. So files may be renamed
// and reordered, and kernels may move between them. Sorted by name and target.
std::vector<PartPair> PairParts(const Inventory& before, const Inventory& after);

}  // namespace cubinet
