#include "server/plans/check_plan.h"

#include <algorithm>
#include <climits>
#include <set>

#include "absl/strings/match.h"
#include "compiler/workers/wire.h"
#include "core/base/status.h"
#include "plan/file_tree.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// A source takes four steps for each target, and five more.
constexpr int kMaxSteps = 2000;
constexpr int kMaxTools = 32;
constexpr int kMaxTemporariesOfStep = 128;
constexpr int kMaxNodes = 200'000;

bool IsDigest(const std::string& bytes) { return bytes.size() == Digest::kSize; }

bool IsPath(const std::string& text) {
  return !text.empty() && text.size() < PATH_MAX && !absl::StrContains(text, '\0');
}

absl::Status CheckTools(const v1::Plan& plan) {
  if (plan.tools_size() > kMaxTools) return Rejected("a plan may have ", kMaxTools, " tools");
  for (const v1::Plan::Tool& tool : plan.tools()) {
    if (FindToolRow(tool.name()) == nullptr)
      return Rejected("no step may run '", tool.name().substr(0, NAME_MAX), "'");
    if (tool.files_size() < 2 || std::cmp_greater(tool.files_size(), kMaxToolFiles) ||
        !std::ranges::all_of(tool.files(), IsDigest))
      return Rejected(tool.name(), " must have the digests of 2 to ", kMaxToolFiles, " files");
  }
  return absl::OkStatus();
}

absl::Status CheckSteps(const v1::Plan& plan) {
  if (plan.steps().empty() || plan.steps_size() > kMaxSteps)
    return Rejected("a plan must have 1 to ", kMaxSteps, " steps");
  std::set<uint32_t> made;
  for (const auto& [number, digest] : plan.given()) {
    if (!IsDigest(digest)) return Rejected("a given temporary has no digest");
    made.insert(number);
  }
  for (const v1::Plan::Step& step : plan.steps()) {
    if (std::cmp_greater_equal(step.tool(), plan.tools_size()))
      return Rejected("a step has no tool");
    if (step.inputs_size() + step.outputs_size() > kMaxTemporariesOfStep)
      return Rejected("a step may have ", kMaxTemporariesOfStep, " inputs and outputs");
    for (const v1::Plan::Temporary& input : step.inputs()) {
      if (!made.contains(input.number())) return Rejected("no earlier step makes a step's input");
    }
    for (const v1::Plan::Temporary& output : step.outputs()) {
      if (!made.insert(output.number()).second) return Rejected("a temporary is made twice");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSurroundings(const v1::Plan& plan) {
  if (!IsPath(plan.folder()) || plan.folder()[0] != '/' || plan.name().size() >= PATH_MAX)
    return Rejected("a plan needs an absolute folder and a short name");
  if (plan.nodes_size() > kMaxNodes) return Rejected("a plan may have ", kMaxNodes, " files");
  for (const FileNode& node : plan.nodes()) {
    const bool is_whole = node.kind() == FileNode::KIND_FOLDER ||
                          (node.kind() == FileNode::KIND_FILE && IsDigest(node.digest())) ||
                          (node.kind() == FileNode::KIND_LINK && IsPath(node.link_target()));
    if (!is_whole || !IsPath(node.path())) return Rejected("a file of the plan is malformed");
  }
  for (const auto& [name, value] : plan.variables()) {
    // The key of a quiet step leaves the locale out, so that must be unable to carry anything.
    if (value.size() >= kMaxStepText || (name == kCodesetVariable && value != "UTF-8"))
      return Rejected("the variable '", name.substr(0, NAME_MAX), "' is malformed or too long");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPlan(const v1::Plan& plan) {
  CUBINET_RETURN_IF_ERROR(CheckTools(plan));
  CUBINET_RETURN_IF_ERROR(CheckSteps(plan));
  return CheckSurroundings(plan);
}

}  // namespace cubinet
