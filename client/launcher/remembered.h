#pragma once

// What the client cache keeps of nvcc's command lines. It is this client's own word, and never
// reaches a server. A command line leads to a plan's key without running nvcc, and that key leads
// to the last result, which holds while the disk gives the answers that its steps got.

#include <optional>
#include <string>
#include <vector>

#include "client/disk_cache/client_cache.h"
#include "client/launcher/delivery.h"
#include "client/launcher/local_files.h"
#include "client/launcher/nvcc_line.h"
#include "client/launcher/recipe.h"

namespace cubinet {

// Nothing if the plan may depend on more than files and variables, as with -arch=native.
std::optional<Digest> CommandKey(const std::string& nvcc, const NvccLine& line,
                                 const std::string& folder, const Variables& variables);
Digest PlanKey(const NvccLine& line, const DryRun& run, const Recipe& recipe,
               const std::string& folder, const std::string& base);

std::optional<Digest> RecallPlanKey(const ClientCache& cache, const Digest& command_key);
void RememberPlanKey(const ClientCache& cache, const Digest& command_key, const std::string& nvcc,
                     const Recipe& recipe, const Digest& plan_key);

struct RememberedResult {
  Delivery delivery;
  std::string source;
  // Of all its steps together.
  double seconds = 0;
};

std::optional<RememberedResult> RecallResult(const ClientCache& cache, const Digest& plan_key,
                                             const Variables& variables);
// `response` has this machine's paths, and `variables` are all that the steps would get here.
void RememberResult(const ClientCache& cache, const Digest& plan_key,
                    const RememberedResult& result, const v1::RunPlanResponse& response,
                    const Variables& variables, LocalFiles& files);

}  // namespace cubinet
