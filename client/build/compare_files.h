#pragma once

#include "client/guard/diff_page.h"
#include "client/inventory/inventory.h"
#include "client/session/session.h"

namespace cubinet {

struct CodeDiff {
  DiffReport report;
  // Set if, through a fault of the server, some code was compared without its instructions.
  absl::Status fault;
};

// Pairs the kernels of two inventories that were taken for comparing, and judges those whose code
// or resources differ. Only their cubins are disassembled. The first `listings` diffs get their
// code.
absl::StatusOr<CodeDiff> CompareCode(Session& session, const Inventory& before,
                                     const Inventory& after, const Thresholds& thresholds,
                                     size_t listings);

}  // namespace cubinet
