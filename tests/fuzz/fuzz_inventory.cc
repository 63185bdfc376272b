#include "tests/fuzz/fuzz_inventory.h"

#include <algorithm>
#include <cstdlib>

#include "client/inventory/pairing.h"
#include "client/inventory/private_names.h"
#include "core/formats/lto_ir.h"

namespace cubinet {

bool InventoryAnswersSanely(const std::string& bytes) {
  if (WithoutBuildIds(bytes).symbol.size() > bytes.size()) return false;
  if (NotedOptions(bytes).size() > bytes.size()) return false;
  const absl::StatusOr<Inventory> found = TakeInventory(bytes, "fuzzed", {.for_comparing = true});
  if (!found.ok()) return absl::IsInvalidArgument(found.status());
  const std::vector<PartPair> pairs = PairParts(*found, *found);
  return pairs.size() == found->parts.size() &&
         std::ranges::all_of(pairs,
                             [](const PartPair& pair) { return pair.parts[0] == pair.parts[1]; });
}

}  // namespace cubinet

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (!cubinet::InventoryAnswersSanely({data, size})) std::abort();
  return 0;
}
