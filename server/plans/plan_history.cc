#include "server/plans/plan_history.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/types/key_builder.h"
#include "cubinet/stored/plans.pb.h"
#include "plan/terms.h"
#include "server/plans/surroundings.h"

namespace cubinet {
namespace {

constexpr size_t kMaxReasons = 10;

// A client may send a source with placeholders, and then again without. Each such plan is best
// compared with its like, so the key of the name alone comes second.
std::array<Digest, 2> HistoryKeys(const v1::Plan& plan) {
  KeyBuilder key("plan-history/1");
  const Digest by_name = key.Add("name", plan.name()).Finish();
  return {key.Add("placeholders", plan.placeholders()).Finish(), by_name};
}

std::set<std::string> ArgumentsOf(const v1::Plan& plan) {
  std::set<std::string> arguments;
  for (const v1::Plan::Step& step : plan.steps()) {
    for (const std::string& argument : step.arguments()) {
      if (!absl::StrContains(argument, kTemporaryPrefix)) arguments.insert(argument);
    }
  }
  return arguments;
}

std::vector<std::string> OnlyIn(const std::set<std::string>& these,
                                const std::set<std::string>& others) {
  std::vector<std::string> only;
  std::ranges::set_difference(these, others, std::back_inserter(only));
  if (only.size() > kMaxReasons) {
    only.resize(kMaxReasons);
    only.emplace_back("...");
  }
  if (only.empty()) only.emplace_back("nothing");
  return only;
}

// The earlier plan may be another client's, whose macros do not belong in this one's log.
std::string WithoutValues(std::vector<std::string> words) {
  for (std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals != std::string::npos && word[0] != '-') word.replace(equals, word.size(), "=...");
  }
  return absl::StrJoin(words, " ");
}

void AddPlanChanges(const v1::Plan& before, const v1::Plan& now,
                    std::vector<std::string>& reasons) {
  for (const v1::Plan::Tool& tool : now.tools()) {
    const auto old = std::ranges::find(before.tools(), tool.name(), &v1::Plan::Tool::name);
    if (old != before.tools().end() && !std::ranges::equal(old->files(), tool.files()))
      reasons.push_back("a tool changed: " + tool.name());
  }
  if (before.folder() != now.folder()) {
    const bool is_real = PlaceholdersIn(now.folder()) == 0;
    reasons.push_back(is_real ? "the folder reaches the object: " + now.folder()
                              : "the last compile ran in another folder of its tree");
    // Then all paths differ too.
    return;
  }
  const std::set<std::string> old_arguments = ArgumentsOf(before);
  const std::set<std::string> arguments = ArgumentsOf(now);
  if (arguments != old_arguments) {
    reasons.push_back(absl::StrCat(
        "the arguments changed: ", absl::StrJoin(OnlyIn(arguments, old_arguments), " "),
        " in place of ", WithoutValues(OnlyIn(old_arguments, arguments))));
  }
}

std::string ChangeOf(const v1::Lookup& lookup, const std::string& before, const std::string& now) {
  const std::string& name = lookup.name();
  if (lookup.kind() != v1::Lookup::KIND_VARIABLE) {
    if (before.empty()) return "a file is new: " + name;
    return (now.empty() ? "a file is gone: " : "a file changed: ") + name;
  }
  if (name == kClockVariable) return "the source uses the date or the time";
  if (name == kSeedVariable) return "the output's path changed, which names private symbols";
  return name == kCodesetVariable ? "the locale changed" : "a variable changed: " + name;
}

}  // namespace

void RememberPlan(Cache& cache, const v1::Plan& plan, const v1::RunPlanResponse& response) {
  stored::PlanHistory history;
  *history.mutable_lookups() = response.lookups();
  PlanTree tree(plan);
  std::set<const FileNode*> used;
  for (const v1::Lookup& lookup : response.lookups()) used.insert(tree.Follow(lookup.name()));
  v1::Plan& kept = *history.mutable_plan();
  kept = plan;
  kept.clear_nodes();
  for (const FileNode& node : plan.nodes()) {
    if (node.kind() != FileNode::KIND_FILE || used.contains(&node)) *kept.add_nodes() = node;
  }
  const std::string bytes = history.SerializeAsString();
  const Digest digest = Digest::Of(bytes);
  cache.PutContent(digest, bytes);
  for (const Digest& key : HistoryKeys(plan)) {
    cache.PutHint(key, digest.bytes());
    // The rest of this plan is yet to run.
    if (response.reached_placeholders() != 0) break;
  }
}

std::vector<std::string> MissReasons(Cache& cache, const v1::Plan& plan) {
  stored::PlanHistory history;
  std::optional<std::string> record;
  for (const Digest& key : HistoryKeys(plan)) {
    if (const auto digest = record ? std::nullopt : cache.GetRecord(key))
      record = cache.GetContent(DigestFromBytes(*digest));
  }
  if (!record || !history.ParseFromString(*record)) return {"the server has not seen this source"};
  std::vector<std::string> reasons;
  AddPlanChanges(history.plan(), plan, reasons);
  // The paths of two folders cannot be compared.
  if (history.plan().folder() != plan.folder()) return reasons;
  // With other arguments, the client has looked at other files.
  const bool knows_same_files = reasons.empty();

  PlanTree old_tree(history.plan());
  PlanTree tree(plan);
  Surroundings old_surroundings(history.plan(), old_tree);
  Surroundings surroundings(plan, tree);
  for (const v1::Lookup& lookup : history.lookups()) {
    const std::string before = old_surroundings.Describe(lookup);
    const std::string now = surroundings.Describe(lookup);
    if (before == now || (now.empty() && !knows_same_files) || reasons.size() >= kMaxReasons)
      continue;
    std::string reason = ChangeOf(lookup, before, now);
    if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
  }
  if (!std::ranges::is_permutation(
          history.plan().given(), plan.given(),
          [](const auto& a, const auto& b) { return a.second == b.second; }))
    reasons.emplace_back("the preprocessed text changed");
  if (reasons.empty()) reasons.emplace_back("the result was evicted");
  return reasons;
}

}  // namespace cubinet
