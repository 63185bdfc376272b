#pragma once

// What `cubinet inspect` prints.

#include <vector>

#include "client/guard/instructions.h"
#include "client/inventory/inventory.h"

namespace cubinet {

// One kernel for one target.
struct InspectedKernel {
  // Without its variants. Outside a bundle it has only the id.
  Entry entry;
  Variant variant;
  // Outside a bundle, the index of its module in the inventory.
  size_t module = 0;
  InstructionCounts sass;
};

void PrintBundleReport(const Bundle& bundle, const std::vector<InspectedKernel>& kernels,
                       bool json);

// `known` is what the client cache has on the file.
void PrintFileReport(const Inventory& inventory, const std::optional<Artifact>& known,
                     const std::vector<InspectedKernel>& kernels, bool json);

}  // namespace cubinet
