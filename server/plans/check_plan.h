#pragma once

#include "absl/status/status.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// Rejects a plan that is malformed or past a limit. All else in this folder takes only plans that
// have passed.
absl::Status CheckPlan(const v1::Plan& plan);

}  // namespace cubinet
