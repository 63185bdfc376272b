#pragma once

#include <map>
#include <optional>
#include <span>

#include "cubinet/v1/plan.pb.h"
#include "server/plans/step_store.h"

namespace cubinet {

// What the client is told of a plan, with the wanted outputs' digests and no content. `results` are
// those of its first steps, and the rest were not reached. `starts` says when each step that ran
// began; the others came from the store.
v1::RunPlanResponse ResponseOf(const v1::Plan& plan,
                               std::span<const std::optional<DoneStep>> results,
                               const std::map<int, double>& starts);

}  // namespace cubinet
