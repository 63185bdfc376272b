#include "server/plans/plan_response.h"

#include <set>
#include <utility>

namespace cubinet {

v1::RunPlanResponse ResponseOf(const v1::Plan& plan,
                               std::span<const std::optional<DoneStep>> results,
                               const std::map<int, double>& starts) {
  using Step = v1::RunPlanResponse::Step;
  v1::RunPlanResponse response;
  const std::set<uint32_t> wanted(plan.wanted().begin(), plan.wanted().end());
  std::set<std::pair<int, std::string_view>> asked;
  std::set<std::pair<bool, std::string_view>> included;
  for (int i = 0; i < plan.steps_size(); ++i) {
    // The client does not know of it.
    if (plan.steps(i).fatbin_part() == v1::Plan::FATBIN_PART_FRAME) continue;
    Step& step = *response.add_steps();
    if (i >= std::ssize(results) || !results[i]) continue;
    const DoneStep& done = *results[i];
    step = done.record.outcome();
    step.set_state(starts.contains(i) ? Step::STATE_RAN : Step::STATE_CACHED);
    if (starts.contains(i)) step.set_start(starts.at(i));
    response.set_reached_placeholders(done.record.reached_placeholders() & plan.placeholders());
    for (int k = 0; k < done.record.outputs_size(); ++k) {
      const uint32_t number = plan.steps(i).outputs(k).number();
      const std::string& digest = done.record.outputs(k).digest();
      if (digest.empty() || !wanted.contains(number)) continue;
      v1::RunPlanResponse::Output& output = *response.add_outputs();
      output.set_number(number);
      output.set_digest(digest);
    }
    for (const v1::Lookup& lookup : done.trace.lookups()) {
      if (asked.emplace(lookup.kind(), lookup.name()).second) *response.add_lookups() = lookup;
    }
    for (const v1::IncludedFile& file : done.trace.included()) {
      if (included.emplace(file.is_system(), file.path()).second) *response.add_included() = file;
    }
  }
  return response;
}

}  // namespace cubinet
