#pragma once

#include "client/guard/diff_page.h"
#include "client/rpc/session.h"
#include "client/runtime/shelf.h"

namespace cubinet {

// Pairs kernels by id and target, and compares those whose code or resources differ. The first
// `listings` diffs get their code.
absl::StatusOr<DiffReport> CompareShelves(Session& session, const Shelf& before, const Shelf& after,
                                          const Thresholds& thresholds, size_t listings);

}  // namespace cubinet
