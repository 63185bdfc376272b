#pragma once

// The last plan of each name that had to run, against which the next miss is explained.

#include <string>
#include <vector>

#include "cache/cache.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

void RememberPlan(Cache& cache, const v1::Plan& plan, const v1::RunPlanResponse& response);

// At least one. Each is a kind of reason, and perhaps ": " and its details.
std::vector<std::string> MissReasons(Cache& cache, const v1::Plan& plan);

}  // namespace cubinet
