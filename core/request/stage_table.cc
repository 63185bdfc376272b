#include "core/request/stage_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/request/normalize.h"
#include "core/types/format_table.h"

namespace cubinet {
namespace {

constexpr const char* kPipeline = "pipeline";

static_assert(std::ranges::all_of(kStageTable,
                                  [](const StageRow& row) { return &RowOf(row.stage) == &row; }),
              "the rows must be in the order of Stage");

// A step of the plan may be taken by any stage with the same input and output.
void AddStagesOfPlan(Format input, Format goal, StageSet& stages) {
  for (const Step& step : PlanOf(input, goal)) {
    const StageRow& planned = RowOf(step.stage);
    for (const StageRow& row : kStageTable) {
      if (row.input == planned.input && row.output == planned.output) stages.Add(row.stage);
    }
  }
}

}  // namespace

std::vector<Step> PlanOf(Format input, Format goal) {
  for (const StageRow& row : kStageTable) {
    if (row.input != input) continue;
    if (row.output == goal || row.early_output == goal) return {{row.stage, goal}};
    std::vector<Step> plan = PlanOf(row.output, goal);
    if (plan.empty()) continue;
    plan.insert(plan.begin(), {row.stage, row.output});
    return plan;
  }
  return {};
}

std::vector<Format> OutputsOf(Format input) {
  std::vector<Format> outputs;
  for (const Format goal : AllFormats()) {
    const bool passes_through = goal == input && RowOf(input).shows_kernels;
    if (passes_through || !PlanOf(input, goal).empty()) outputs.push_back(goal);
  }
  return outputs;
}

std::vector<Format> InputFormats() {
  std::vector<Format> formats = AllFormats();
  std::erase_if(formats, [](Format format) {
    return std::ranges::count(kStageTable, format, &StageRow::input) == 0;
  });
  return formats;
}

std::vector<Format> OutputFormats() {
  std::vector<Format> formats = AllFormats();
  std::erase_if(formats, [](Format format) {
    return std::ranges::none_of(kStageTable, [&](const StageRow& row) {
      return row.output == format || row.early_output == format;
    });
  });
  return formats;
}

StageSet StagesFor(Format input) {
  // Every hit asks for this, so it is worked out once.
  static const auto by_input = [] {
    std::array<StageSet, kFormatTable.size()> sets;
    for (const FormatRow& from : kFormatTable) {
      for (const FormatRow& goal : kFormatTable)
        AddStagesOfPlan(from.format, goal.format, sets[static_cast<size_t>(from.format)]);
    }
    return sets;
  }();
  return by_input[static_cast<size_t>(input)];
}

StageSet StagesFor(const Request& request) {
  StageSet planned;
  AddStagesOfPlan(InputOf(request), request.emit, planned);
  // ptxas checks some PTX of which no cubin is made.
  if (request.emit == Format::kPtx) planned.Add(Stage::kPtxas);

  StageSet stages;
  for (const StageRow& row : kStageTable) {
    if (!planned.Has(row.stage)) continue;
    if (row.needs_host_compiler && !MayUseNvcc(request)) continue;
    if (row.stage == Stage::kNvrtc && UsesNvcc(request.options)) continue;
    stages.Add(row.stage);
  }
  return stages;
}

const Revisions& OwnRevisions() {
  static const Revisions& revisions = *[] {
    auto* all = new Revisions{{kPipeline, kPipelineRevision}};
    for (const StageRow& row : kStageTable) all->emplace(row.name, row.revision);
    return all;
  }();
  return revisions;
}

std::string RevisionsText(const Revisions& revisions, StageSet stages) {
  const auto text_of = [&](absl::string_view name) {
    const auto found = revisions.find(name);
    return absl::StrCat(name, "=", found == revisions.end() ? 0 : found->second);
  };
  std::string text = text_of(kPipeline);
  for (const StageRow& row : kStageTable) {
    if (stages.Has(row.stage)) absl::StrAppend(&text, " ", text_of(row.name));
  }
  return text;
}

std::string AllStageRevisions() {
  StageSet all;
  for (const StageRow& row : kStageTable) all.Add(row.stage);
  return RevisionsText(OwnRevisions(), all);
}

}  // namespace cubinet
