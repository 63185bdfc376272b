#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/build/compare_files.h"
#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "core/base/outputs.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kDefaultTarget = "sm_90a";
constexpr size_t kListings = 50;

struct DiffArguments {
  std::vector<std::string> files;
  std::vector<std::string> toolchains;
  TaskOptions options;
  Thresholds thresholds;
  std::string html;
  bool json = false;
  ServerArguments server;
};

bool NeedsCompiling(const DiffArguments& arguments, const std::string& file) {
  const Task& task = arguments.options.task;
  return task.format != Format::kUnspecified ||
         IsSourceOrManifest(file, !task.targets.empty() || !arguments.toolchains.empty());
}

// Leaves two files, and no toolchain or two.
absl::Status Resolve(DiffArguments& arguments) {
  CUBINET_RETURN_IF_ERROR(arguments.options.Resolve());
  std::vector<std::string>& toolchains = arguments.toolchains;
  toolchains = absl::StrSplit(absl::StrJoin(toolchains, ","), ',', absl::SkipEmpty());
  if (arguments.files.size() > 2 || toolchains.size() > 2 ||
      (arguments.files.size() == 1 && toolchains.size() != 2)) {
    return Rejected("give two files, or one source or manifest and --toolchain OLD,NEW");
  }
  arguments.files.resize(2, std::string(arguments.files[0]));
  if (!toolchains.empty()) toolchains.resize(2, std::string(toolchains[0]));
  const Task& task = arguments.options.task;
  const bool has_options = !toolchains.empty() || !task.names.empty() ||
                           !task.include_dirs.empty() || task.options != Options();
  if (has_options && !NeedsCompiling(arguments, arguments.files[0]) &&
      !NeedsCompiling(arguments, arguments.files[1])) {
    return Rejected("both are compiled already, so toolchains and options cannot apply");
  }
  return CheckOutputs({Output(arguments.html, {"<html"})},
                      {arguments.files.begin(), arguments.files.end()});
}

// What the new side cannot compile is missing there. The old side must be whole.
Built CompileSide(const DiffArguments& arguments, Session& session, size_t side,
                  const std::string& other_targets) {
  const std::string& file = arguments.files[side];
  TaskOptions options = arguments.options;
  std::string& targets = options.task.targets;
  if (targets.empty() && !IsManifestPath(file)) targets = kDefaultTarget;
  // With -t these are the chosen ones, and their PTX where the other side has that.
  if (!targets.empty() && !other_targets.empty()) targets = other_targets;
  const absl::StatusOr<Manifest> manifest =
      ManifestOf(file, options, arguments.toolchains.empty() ? "" : arguments.toolchains[side]);
  if (!manifest.ok()) return {.kernel_file = manifest.status()};
  return BuildInMemory(session, *manifest, {.check_rules = false, .keep_going = side == 1});
}

using Sides = std::array<std::optional<Inventory>, 2>;

// Leaves out a side that is to be compiled. Of the others, -t chooses the code.
absl::StatusOr<Sides> OpenCompiledSides(const DiffArguments& arguments,
                                        InventorySettings settings) {
  const std::string& targets = arguments.options.task.targets;
  CUBINET_ASSIGN_OR_RETURN(const TargetList chosen, TargetList::Parse(targets));
  settings.targets = chosen.All();
  Sides sides;
  for (size_t side = 0; side < 2; ++side) {
    if (NeedsCompiling(arguments, arguments.files[side])) continue;
    CUBINET_ASSIGN_OR_RETURN(sides[side], OpenCompiled(arguments.files[side], settings));
  }
  if (!targets.empty() && sides[0] && sides[0]->modules.empty())
    return NoCodeFor(arguments.files[0], targets);
  return sides;
}

void PrintAsJson(const DiffReport& report, bool regression) {
  using Json = nlohmann::ordered_json;
  Json kernels = Json::array();
  for (const KernelDiff& diff : report.diffs) {
    Json changes = Json::array();
    for (const Change& change : diff.changes)
      changes.push_back(
          {{"metric", change.metric}, {"text", change.text}, {"regression", change.regression}});
    kernels.push_back({{"id", diff.id},
                       {"target", diff.target},
                       {"member", diff.member.empty() ? Json() : Json(diff.member)},
                       {"relocatable", diff.relocatable},
                       {"regression", diff.regression()},
                       {"changes", changes}});
  }
  PrintJson({{"old", report.old_name},
             {"new", report.new_name},
             {"regression", regression},
             {"identical", report.identical},
             {"warnings", report.warnings},
             {"kernels", kernels}});
}

void PrintAsText(const DiffReport& report) {
  for (const KernelDiff& diff : report.diffs) {
    std::cout << diff.Title() << "\n";
    for (const Change& change : diff.changes)
      std::cout << (change.regression ? "  REGRESSION  " : "              ") << change.text << "\n";
  }
  std::cout << report.old_name << " -> " << report.new_name << ": " << report.Summary() << "\n";
}

int Diff(DiffArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings(Priority::kBatch);
  const absl::Status usage = settings.ok() ? Resolve(arguments) : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());
  Session session(*settings, {.is_build = true});
  const SourceCache& sources = *session.Sources();
  InventorySettings reading = SettingsWith(session);
  reading.for_comparing = true;
  absl::StatusOr<Sides> opened = OpenCompiledSides(arguments, reading);
  if (!opened.ok()) return FailInput(opened.status());
  Sides& sides = *opened;
  // A source is compiled for what it is compared with.
  const std::optional<Inventory>& compiled = sides[0] ? sides[0] : sides[1];
  const std::string other_targets = compiled ? TargetsOf(*compiled) : "";
  bool all_compiled = true;
  for (size_t side = 0; side < 2; ++side) {
    if (sides[side]) continue;
    Built built = CompileSide(arguments, session, side, other_targets);
    if (!built.end.complete) return ExitStatusOf(built.end.gravest_failure);
    if (!built.kernel_file.ok()) return FailInput(built.kernel_file.status());
    all_compiled = all_compiled && built.end.gravest_failure.ok();
    absl::StatusOr<Inventory> inventory = TakeInventory(*std::move(built.kernel_file), reading);
    if (!inventory.ok()) return FailInput(inventory.status());
    sides[side] = *std::move(inventory);
  }
  if (const absl::Status clash = CheckOutputs({Output(arguments.html, {"<html"})}, sources.paths());
      !clash.ok())
    return FailUsage(clash.message());
  absl::StatusOr<CodeDiff> compared = CompareCode(
      session, *sides[0], *sides[1], arguments.thresholds, arguments.html.empty() ? 0 : kListings);
  if (!compared.ok()) return Fail(compared.status());
  DiffReport& report = compared->report;
  for (const std::string& warning : report.warnings)
    std::cerr << "cubinet: warning: " << warning << "\n";
  if (!arguments.toolchains.empty()) {
    report.old_name += " with " + arguments.toolchains[0];
    report.new_name += " with " + arguments.toolchains[1];
  }
  const bool regression =
      !all_compiled || std::ranges::any_of(report.diffs, &KernelDiff::regression);
  arguments.json ? PrintAsJson(report, regression) : PrintAsText(report);
  const absl::Status written =
      arguments.html.empty() ? absl::OkStatus() : ReplaceFile(arguments.html, DiffPage(report));
  if (!written.ok()) return Fail(written);
  if (regression) return kExitRejected;
  return compared->fault.ok() ? kExitDone : Fail(compared->fault);
}

}  // namespace

void AddDiffCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("diff", "Rank what changed in generated code, and fail on a regression");
  const auto arguments = std::make_shared<DiffArguments>();
  Thresholds& limits = arguments->thresholds;
  command.Option("FILE", "", arguments->files,
                 "OLD and NEW: anything that `inspect` takes, sources or manifests");
  command.Option("--toolchain", "OLD,NEW", arguments->toolchains,
                 "To compile each side with; then one FILE will do");
  arguments->options.AddInputOptions(
      command, "Compare only these (all; for a source, the other side's or sm_90a)");
  command.Option("--html", "FILE", arguments->html,
                 "Write a page with tables, charts and the code side by side");
  command.Flag("--json", arguments->json, "Print JSON");
  command.Section("What is still no regression");
  command.Option("--max-narrowing", "PERCENT", limits.narrowing_percent,
                 "Of the mean width of loads or stores (0)");
  command.Option("--max-spill-growth", "BYTES", limits.spill_bytes,
                 "Of spills, and of local memory (0)");
  command.Option("--max-occupancy-drop", "POINTS", limits.occupancy_points,
                 "In percentage points (0)");
  command.Option("--max-loss", "PERCENT", limits.loss_percent,
                 "Of tensor-core or async-copy instructions (25)");
  command.Option("--max-growth", "PERCENT", limits.growth_percent, "Of all instructions (any)");
  arguments->options.AddCudaOptions(command);
  arguments->options.AddCodeOptions(command);
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet diff v1.bundle v2.bundle --html diff.html
  cubinet diff old/ops-1.0.whl new/ops-1.1.whl -t sm_90
  cubinet diff kernels.toml --toolchain cuda-13.0,cuda-13.5
  cubinet diff old.mlir new.mlir -t sm_103a)");
  command.Action([arguments] { return Diff(*arguments); });
}

}  // namespace cubinet
